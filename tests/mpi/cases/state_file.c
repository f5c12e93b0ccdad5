/* Checkpoints, and export and import. Two nodes or more. */
#include "tests/mpi/cases/state.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH = 256 };

/* ---- A folder of the case's own ------------------------------------------------------------ */

static char folder[PATH / 2], path[PATH], other[PATH];

static void enter_folder(void)
{
    char made[sizeof folder] = "/tmp/hvd-state-XXXXXX";
    char all[MAX_RANKS][sizeof folder];
    CHECK(world.rank > 0 || mkdtemp(made));
    world_gather(made, all, sizeof made);
    memcpy(folder, all[0], sizeof folder);
    snprintf(path, sizeof path, "%s/state", folder);
    snprintf(other, sizeof other, "%s/other", folder);
}

/* Fails if any other file is left. */
static void leave_folder(void)
{
    world_barrier();
    if (world.rank == 0) {
        unlink(path);
        unlink(other);
        CHECK(rmdir(folder) == 0);
    }
}

static void write_other(const void *data, size_t size)
{
    FILE *file = world.rank == 0 ? fopen(other, "w") : NULL;
    CHECK(world.rank > 0 || (file && fwrite(data, 1, size, file) == size));
    CHECK(!file || fclose(file) == 0);
}

/* Every rank must get the same error, and keep its state. */
static void check_refused(hvd_status (*call)(const char *), const char *with, hvd_status wanted,
                          const char *words)
{
    check_context("expecting '%s'", words);
    bytes before = snapshot();
    CHECK_STATUS(call(with), wanted);
    char said[MAX_RANKS][512];
    char mine[sizeof *said];
    snprintf(mine, sizeof mine, "%s", hvd_last_error());
    world_gather(mine, said, sizeof mine);
    CHECK_CONTAINS(mine, words);
    CHECK_TEXT(mine, said[0]);
    check_same(snapshot(), before);
    free(before.data);
}

/* ---- Carrying on --------------------------------------------------------------------------- */

CASE(state, a_checkpoint_carries_on_bit_for_bit)
{
    enter_folder();
    start("HVD_SELECTIVE=0");
    model_run(0, 2);
    CHECK_OK(hvd_state_rescale(0.3, NULL));
    hvd_statistics planned = stats_of("momentum");
    CHECK_OK(hvd_state_save(path));
    bytes saved = snapshot();
    uint64_t wanted = model_run(2, 4);

    start("HVD_SELECTIVE=0");
    CHECK(model_run(2, 4) != wanted);
    steps_run((trial){.count = 999, .options = {.codec = "q1", .name = "stranger"}}, 0, 1, NULL);
    CHECK_OK(hvd_state_mark(NULL));
    CHECK_OK(hvd_state_load(path));
    check_same(snapshot(), saved);
    CHECK_STATUS(hvd_state_rollback(NULL), HVD_ERR_STATE);
    CHECK_TEXT(stats_of("momentum").codec, planned.codec);
    CHECK_TEXT(stats_of("momentum").algorithm, planned.algorithm);
    CHECK(model_run(2, 4) == wanted);

    CHECK_OK(hvd_state_load_any_layout(path));
    check_same(snapshot(), saved);
    start("HVD_SELECTIVE=0");
    CHECK_OK(hvd_state_import(saved.data, saved.size, NULL));
    CHECK(model_run(2, 4) == wanted);
    free(saved.data);
    leave_folder();
}

/* Where the launch wants its checkpoint. */
static const char *given_file(void)
{
    const char *given = getenv("STATE_FILE");
    return given ? given : "";
}

/* These two run in launches of their own, one after the other. */
CASE(restart, ten_steps_and_save)
{
    start("HVD_SELECTIVE=0");
    model_run(0, 10);
    CHECK_OK(hvd_state_save(given_file()));
}

CASE(restart, load_and_ten_steps_equal_twenty)
{
    start("HVD_SELECTIVE=0");
    CHECK_OK(hvd_state_load(given_file()));
    uint64_t resumed = model_run(10, 20);
    start("HVD_SELECTIVE=0");
    model_run(0, 10);
    CHECK(model_run(10, 20) == resumed);
}

/* Many records to a slice, and many chunks to the file. */
static trial large_tensor(void)
{
    return (trial){.count = 3001 + scaled(600000), .options = {.codec = "q1", .name = "large"}};
}

static void start_with_a_node_for_each(bool each)
{
    char map[3 * MAX_RANKS] = "0";
    for (int rank = 1; rank < world.size; rank++)
        sprintf(map + strlen(map), ",%d", rank == 2);
    /* Two ranks can only make one node or two, and one needs to be asked for. */
    start("HVD_SELECTIVE=%d HVD_NODE_MAP=%s", !each && world.size == 2, each ? "rank" : map);
}

CASE(state, another_layout_is_refused_or_on_request_loses_nothing)
{
    enter_folder();
    trial t = large_tensor();
    trial keeping = {.count = 3001, .options = {.codec = "powersgd:2", .name = "keeping"}};
    for (int each = 1; each >= (world.size == 2); each--) {
        double *owed = calloc(t.count, sizeof *owed);
        double kept_back[3001] = {0};
        start_with_a_node_for_each(each);
        steps_run(t, 0, 1, owed);
        CHECK_OK(hvd_state_rescale(0.5, NULL));
        steps_run(keeping, 0, 2, kept_back);
        CHECK_OK(hvd_state_save(path));

        start_with_a_node_for_each(!each);
        steps_run(model_tensor(0), 0, 1, NULL);
        check_refused(hvd_state_load, path, HVD_ERR_MISMATCH, "hvd_state_load_any_layout");
        CHECK_OK(hvd_state_load_any_layout(path));
        check_owed(t, owed, 0.5);
        if (library_nodes() > 1) /* one would go exact, and leave nothing to check */
            steps_run(keeping, 2, 4, kept_back);
        check_owed(keeping, kept_back, 1);
        free(owed);
    }
    leave_folder();
}

/* From three ranks on nodes of 2 + 1, after one sum under each of three names. Each rank gave
 * 1 + (i % 7) / 4096 to "residual", and i % 5 to "momentum"; "kept" has a Q. Never replace it. */
static const char fixture[] = "tests/codecs/format-1.state";

/* Needs the fixture's layout. */
CASE(restart, format_1_is_written_as_it_was_read)
{
    start("HVD_SELECTIVE=0");
    CHECK_OK(hvd_state_load(fixture));
    CHECK_OK(hvd_state_save(given_file()));
    bytes wanted = contents(fixture);
    check_same(contents(given_file()), wanted);
    free(wanted.data);
}

CASE(state, a_file_of_format_1_still_loads)
{
    start("HVD_SELECTIVE=0");
    CHECK_OK(hvd_state_load_any_layout(fixture));
    CHECK_TEXT(stats_of("residual").algorithm, "ring");
    CHECK_CONTAINS(stats_of("residual").codec, "bf16");
    double *paid = steps_coast((trial){.count = 389, .options.name = "residual"});
    for (size_t i = 0; i < 389; i++)
        CHECK(fabs(paid[i] * 4096 - (i < 384 ? 3.0 * (double)(i % 7) : 0)) < 1e-5);
    free(paid);

    /* The momentum halves, and half of that is sent. */
    double *moved =
        steps_coast((trial){.count = 100,
                            .type = HVD_FLOAT64,
                            .options = {.codec = "bf16,momentum=0.5", .name = "momentum"}});
    for (size_t i = 0; i < 100; i++)
        CHECK(fabs(moved[i] - 0.75 * (double)(i % 5)) < 1e-14);
    free(moved);
}

/* ---- Errors -------------------------------------------------------------------------------- */

CASE(state, a_bad_file_is_refused_and_changes_nothing)
{
    enter_folder();
    start("HVD_SELECTIVE=0");
    steps_run(large_tensor(), 0, 1, NULL);
    CHECK_OK(hvd_state_save(path));
    CHECK_OK(hvd_state_drop(NULL));
    model_run(0, 1);
    check_refused(hvd_state_load, other, HVD_ERR_FILE, "No such file");
    check_refused(hvd_state_load, folder, HVD_ERR_FILE, "not a regular file");

    bytes good = contents(path);
    const size_t places[] = {40, good.size / 2, good.size - 1};
    for (size_t i = 0; i < LENGTH(places); i++) {
        write_other(good.data, i == 0 ? 0 : places[i]);
        check_refused(hvd_state_load, other, HVD_ERR_FILE, "truncated");
        good.data[places[i]] ^= 4;
        write_other(good.data, good.size);
        check_refused(hvd_state_load_any_layout, other, HVD_ERR_FILE, "a checksum is wrong");
        good.data[places[i]] ^= 4;
    }
    good.data[good.size] = 0;
    write_other(good.data, good.size + 1);
    check_refused(hvd_state_load, other, HVD_ERR_FILE, "more follows its end");
    free(good.data);

    write_other("step,loss\n1,2.5\n", 16);
    check_refused(hvd_state_load, other, HVD_ERR_FILE, "is not Halved's codec state");
    static const char newer[] = "HVDSTATE\1\0\0\0\10\0\0\0\2\0\0\0\0\0\0\0"
                                "\xfb\xb6\x7a\x1d\xa8\x03\x75\x96";
    write_other(newer, sizeof newer - 1);
    check_refused(hvd_state_load, other, HVD_ERR_FILE, "format 2, from a newer release");

    bytes exported = snapshot();
    write_other(exported.data, exported.size);
    check_refused(hvd_state_load, other, HVD_ERR_MISMATCH, "lacks state that rank 1 needs");
    free(exported.data);
    check_usable();
    leave_folder();
}

static size_t room;

/* A limit on the size of files makes writes fail as a full disk does. */
static hvd_status save_short_of_room(const char *to)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    if (world.rank == 0)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
    hvd_status status = hvd_state_save(to);
    setrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, handler);
    return status;
}

CASE(state, a_failed_save_keeps_the_old_file)
{
    enter_folder();
    start("HVD_SELECTIVE=0");
    model_run(0, 1);
    CHECK_OK(hvd_state_save(path));
    bytes old = contents(path);
    model_run(1, 2);

    const size_t rooms[] = {10, old.size / 2, old.size - 1};
    for (size_t i = 0; i < LENGTH(rooms); i++) {
        room = rooms[i];
        check_refused(save_short_of_room, path, HVD_ERR_FILE, "cannot write");
    }
    char nowhere[PATH];
    snprintf(nowhere, sizeof nowhere, "%s/missing/state", folder);
    check_refused(hvd_state_save, nowhere, HVD_ERR_FILE, "No such file or directory");
    check_refused(hvd_state_save, folder, HVD_ERR_FILE, "not a regular file");
    check_refused(hvd_state_save, world_is_last() ? other : path, HVD_ERR_MISMATCH, "/other");
    check_refused(hvd_state_save, world_is_last() ? NULL : path, HVD_ERR_ARGUMENT, "needs a path");
    check_refused(world_is_last() ? hvd_state_load : hvd_state_save, path, HVD_ERR_MISMATCH,
                  "hvd_state_load(");
    check_same(contents(path), old);
    free(old.data);
    check_usable();
    leave_folder();
}

/* STATE_FILE is on a file system of 2 MiB. */
CASE(full_disk, the_old_file_is_kept)
{
    const char *file = given_file();
    start("HVD_SELECTIVE=0");
    steps_run(model_tensor(0), 0, 1, NULL);
    CHECK_OK(hvd_state_save(file));
    bytes saved = snapshot();
    steps_run(large_tensor(), 0, 1, NULL);
    check_refused(hvd_state_save, file, HVD_ERR_FILE, "No space left on device");
    CHECK_OK(hvd_state_load(file));
    check_same(snapshot(), saved);
    CHECK_OK(hvd_state_save(file)); /* so the room was given back */
    free(saved.data);
}

CASE(state, saving_keeps_links_and_permissions)
{
    enter_folder();
    start("HVD_SELECTIVE=0");
    write_other("", 0);
    CHECK(world.rank > 0 || (chmod(other, 0640) == 0 && symlink(other, path) == 0));
    CHECK_OK(hvd_state_save(path));
    struct stat facts = {0};
    CHECK(lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode));
    CHECK(stat(other, &facts) == 0 && (facts.st_mode & 0777) == 0640);
    CHECK_OK(hvd_state_load(other));
    leave_folder();
}

CASE(state, export_and_import_refuse_what_does_not_fit)
{
    start("HVD_SELECTIVE=0");
    bytes empty = snapshot();
    unsigned char *all = host_alloc(empty.size * (size_t)world.size);
    world_gather(empty.data, all, empty.size);
    model_run(0, 1);
    bytes own = snapshot();

    size_t size = 0;
    CHECK_STATUS(hvd_state_export(empty.data, empty.size, &size, NULL), HVD_ERR_ARGUMENT);
    CHECK(size == own.size && memcmp(empty.data, all + world.rank * empty.size, empty.size) == 0);
    CHECK_STATUS(hvd_state_export(NULL, 0, NULL, NULL), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_state_import(NULL, 0, NULL), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_state_import(own.data, own.size - 1, NULL), HVD_ERR_FILE);
    CHECK_STATUS(
        hvd_state_import(all + (world.rank + 1) % world.size * empty.size, empty.size, NULL),
        HVD_ERR_MISMATCH);
    CHECK_CONTAINS(hvd_last_error(), "another rank's export");
    if (memory_is_device) {
        void *on_gpu = memory_alloc(own.size);
        CHECK_STATUS(hvd_state_export(on_gpu, own.size, &size, NULL), HVD_ERR_ARGUMENT);
        memory_free(on_gpu);
    }
    check_same(snapshot(), own);
    free(own.data);
    free(empty.data);
    free(all);
}
