#include "src/shm/segment.h"

#include "src/base/clock.h"
#include "src/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define EXPLAIN(why, ...) snprintf(why, SEGMENT_WHY, __VA_ARGS__)

/* MPI and the program also use /dev/shm, and may die of SIGBUS if it fills. */
static bool leaves_room(int file, size_t bytes, char why[SEGMENT_WHY])
{
    struct statvfs disk;
    if (fstatvfs(file, &disk) != 0 || disk.f_blocks == 0)
        return true;
    size_t available = disk.f_bavail * disk.f_frsize;
    if (bytes <= available / 2)
        return true;
    EXPLAIN(why,
            "/dev/shm is short: it has %zu KiB free, and Halved, which takes at most half, needs "
            "%zu KiB; make it larger, as with Docker's --shm-size",
            available >> 10, bytes >> 10);
    return false;
}

static bool grow(int file, size_t bytes, char why[SEGMENT_WHY])
{
    struct rlimit limit;
    /* Growing the file past this limit would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
        EXPLAIN(why,
                "files are limited to %zu KiB, and shared memory needs %zu KiB; raise ulimit -f",
                (size_t)limit.rlim_cur >> 10, bytes >> 10);
        return false;
    }
    if (!leaves_room(file, bytes, why))
        return false;
    if (ftruncate(file, (off_t)bytes) == 0)
        return true;
    EXPLAIN(why, "a file in /dev/shm cannot grow to %zu KiB: %s", bytes >> 10, strerror(errno));
    return false;
}

static int create_file(char name[SEGMENT_NAME], size_t bytes, char why[SEGMENT_WHY])
{
    /* Process ids repeat between containers that share /dev/shm. */
    uint64_t unique = hash_word((uintptr_t)name, (uint64_t)(seconds_now() * 1e9));
    snprintf(name, SEGMENT_NAME, "/halved-%d-%016" PRIx64, (int)getpid(), unique);
    int file = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (file >= 0 && grow(file, bytes, why))
        return file;
    if (file >= 0) {
        close(file);
        shm_unlink(name);
    } else {
        EXPLAIN(why, "no file can be made in /dev/shm: %s", strerror(errno));
    }
    name[0] = '\0';
    return -1;
}

static segment map(int file, size_t bytes, char why[SEGMENT_WHY])
{
    if (file < 0)
        return (segment){0};
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory != MAP_FAILED)
        return (segment){memory, bytes, file};
    int error = errno;
    EXPLAIN(why, "%zu KiB of shared memory cannot be mapped: %s%s", bytes >> 10, strerror(error),
            error == ENOMEM ? "; check ulimit -v" : "");
    close(file);
    return (segment){0};
}

segment segment_create(size_t bytes, char name[SEGMENT_NAME], char why[SEGMENT_WHY])
{
    return map(create_file(name, bytes, why), bytes, why);
}

segment segment_attach(size_t bytes, const char *name, char why[SEGMENT_WHY])
{
    int file = shm_open(name, O_RDWR, 0), error = errno;
    if (file < 0 && error == ENOENT)
        EXPLAIN(why,
                "/dev/shm is private: one rank does not see another's file there, as when each "
                "has a container of its own; share it, as with Docker's --ipc=host");
    else if (file < 0)
        EXPLAIN(why, "one rank cannot open another's file in /dev/shm: %s%s", strerror(error),
                error == EACCES ? "; run them as one user" : "");
    return map(file, bytes, why);
}

void segment_unlink(const char *name)
{
    shm_unlink(name);
}

bool segment_reserve(const segment *s, size_t offset, size_t bytes, char why[SEGMENT_WHY])
{
    int error = EINTR;
    while (error == EINTR)
        error = posix_fallocate(s->file, (off_t)offset, (off_t)bytes);
    if (error != 0)
        EXPLAIN(why, "pages in /dev/shm cannot be reserved: %s", strerror(error));
    return error == 0;
}

void segment_unmap(segment *s)
{
    if (s->memory) {
        munmap(s->memory, s->bytes);
        close(s->file);
    }
    *s = (segment){0};
}
