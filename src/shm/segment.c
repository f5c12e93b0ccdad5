#include "src/shm/segment.h"

#include "src/base/hash.h"
#include "src/base/progress.h"
#include "src/net/checked.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { NAME = 48 };

/* MPI and the program also use /dev/shm, and may die of SIGBUS if it fills. */
static bool leaves_room(int file, size_t bytes)
{
    struct statvfs disk;
    return fstatvfs(file, &disk) != 0 || disk.f_blocks == 0 ||
           bytes <= disk.f_bavail * disk.f_frsize / 2;
}

static int create(char name[NAME], size_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return -1; /* growing the file would raise SIGXFSZ */
    /* Process ids repeat between containers that share /dev/shm. */
    uint64_t unique = hash_word((uintptr_t)name, (uint64_t)(seconds_now() * 1e9));
    snprintf(name, NAME, "/halved-%d-%016" PRIx64, (int)getpid(), unique);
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

hvd_status segment_map(segment *s, MPI_Comm node, size_t bytes)
{
    *s = (segment){0};
    int rank = 0;
    TRY_MPI(PMPI_Comm_rank(node, &rank));

    char name[NAME] = "";
    int file = rank == 0 ? create(name, bytes) : -1;
    int code = PMPI_Bcast(name, NAME, MPI_CHAR, 0, node);
    if (code == MPI_SUCCESS) {
        if (rank != 0 && name[0])
            file = shm_open(name, O_RDWR, 0);
        code = PMPI_Barrier(node);
    }
    if (rank == 0 && name[0])
        shm_unlink(name);

    if (file >= 0) {
        void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (memory == MAP_FAILED)
            close(file);
        else
            *s = (segment){memory, bytes, file};
    }
    return mpi_checked(code);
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
