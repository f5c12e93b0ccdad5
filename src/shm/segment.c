#include "src/shm/segment.h"

#include "src/base/clock.h"
#include "src/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* MPI and the program also use /dev/shm, and may die of SIGBUS if it fills. */
static bool leaves_room(int file, size_t bytes)
{
    struct statvfs disk;
    return fstatvfs(file, &disk) != 0 || disk.f_blocks == 0 ||
           bytes <= disk.f_bavail * disk.f_frsize / 2;
}

static int create_file(char name[SEGMENT_NAME], size_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return -1; /* growing the file would raise SIGXFSZ */
    /* Process ids repeat between containers that share /dev/shm. */
    uint64_t unique = hash_word((uintptr_t)name, (uint64_t)(seconds_now() * 1e9));
    snprintf(name, SEGMENT_NAME, "/halved-%d-%016" PRIx64, (int)getpid(), unique);
    int file = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (file >= 0 && leaves_room(file, bytes) && ftruncate(file, (off_t)bytes) == 0)
        return file;
    if (file >= 0) {
        close(file);
        shm_unlink(name);
    }
    name[0] = '\0';
    return -1;
}

static segment map(int file, size_t bytes)
{
    if (file < 0)
        return (segment){0};
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory != MAP_FAILED)
        return (segment){memory, bytes, file};
    close(file);
    return (segment){0};
}

segment segment_create(size_t bytes, char name[SEGMENT_NAME])
{
    name[0] = '\0';
    return map(create_file(name, bytes), bytes);
}

segment segment_attach(size_t bytes, const char *name)
{
    return map(shm_open(name, O_RDWR, 0), bytes);
}

void segment_unlink(const char *name)
{
    shm_unlink(name);
}

bool segment_reserve(const segment *s, size_t offset, size_t bytes)
{
    int error = EINTR;
    while (error == EINTR)
        error = posix_fallocate(s->file, (off_t)offset, (off_t)bytes);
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
