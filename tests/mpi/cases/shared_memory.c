/* Shared memory inside a node, and doing without. The launch needs a node of two ranks or more. */
#include "tests/mpi/capture.h"
#include "tests/mpi/plan.h"

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>

static void check_node_link(const char *link)
{
    trial t = {.count = 100001, .op = HVD_AVERAGE};
    outcome o = trial_run(t);
    /* A rank alone on its node has nobody to share with, and may report either. */
    if (hvd_local_size() > 1)
        CHECK_TEXT(o.stats.node_link, link);
    t.options.codec = "q4";
    trial_run(t);
}

CASE(shared_memory, is_used_unless_forbidden)
{
    START();
    check_node_link("shared memory");
    start("%s", world_is_last() ? "HVD_SHARED_MEMORY=0" : "");
    check_node_link("none");
}

static void check_no_files(void)
{
    world_barrier();
    DIR *folder = opendir("/dev/shm");
    CHECK(folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        CHECK_THAT(entry->d_type == DT_DIR, "/dev/shm/%s is left", entry->d_name);
    if (folder)
        closedir(folder);
}

/* The cases cover /dev/shm only after this, as MPI itself could not start in theirs. */
static bool prepare_to_mount(void)
{
    if (!getenv("TEST_OWNS_MOUNTS")) {
        case_skip("the launch has no mount namespace of its own");
        return false;
    }
    char sent[MAX_RANKS] = {0}, received[MAX_RANKS];
    MPI_Alltoall(sent, 1, MPI_CHAR, received, 1, MPI_CHAR, world.comm); /* connects every pair */
    world_barrier();
    return true;
}

/* With a `cause`, the job must do without shared memory, and one rank must say why. */
static void check_start(const char *cause)
{
    capture errors;
    capture_begin(&errors, stderr);
    hvd_status status = try_start("");
    const char *text = capture_end(&errors);
    CHECK_OK(status);
    CHECK(world_sum(strstr(text, "warning") != NULL) == (cause != NULL));
    CHECK_THAT(!cause || world.rank > 0 || strstr(text, cause), "it said: %s", text);
    check_node_link(cause ? "none" : "shared memory");
}

static void check_with_own_dev_shm(const char *mount_options, const char *cause)
{
    if (!prepare_to_mount())
        return;
    CHECK(world.rank > 0 || mount("test", "/dev/shm", "tmpfs", 0, mount_options) == 0);
    world_barrier();

    check_start(cause);
    /* Even while it runs, so that a killed job leaves nothing. */
    check_no_files();
    stop();
    check_no_files();

    world_barrier();
    /* This fails while any rank still maps a file there. */
    CHECK(world.rank > 0 || umount("/dev/shm") == 0);
    world_barrier();
}

CASE(dev_shm, roomy_is_left_clean)
{
    check_with_own_dev_shm("size=256m", NULL);
}

CASE(dev_shm, tight_keeps_the_hierarchy)
{
    check_with_own_dev_shm("size=16m", NULL);
}

CASE(dev_shm, tiny_makes_all_fall_back)
{
    check_with_own_dev_shm("size=4k", "/dev/shm is short: it has 4 KiB free");
}

CASE(dev_shm, read_only_is_named)
{
    check_with_own_dev_shm("ro", "no file can be made in /dev/shm: Read-only");
}

/* It needs a launch of its own, since the last rank stays in its new namespace. */
CASE(private_dev_shm, is_not_called_short)
{
    if (!prepare_to_mount())
        return;
    if (world_is_last())
        CHECK(unshare(CLONE_NEWNS) == 0 && mount("test", "/dev/shm", "tmpfs", 0, "") == 0);
    check_start("/dev/shm is private");
    stop();
    CHECK(!world_is_last() || umount("/dev/shm") == 0);
}
