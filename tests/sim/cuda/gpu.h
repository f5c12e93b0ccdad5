/* What the parts of the simulation share. All but sim_lock and sim_die need the lock held. */
#ifndef SIM_CUDA_GPU_H
#define SIM_CUDA_GPU_H

#include "tests/sim/sim.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* As a float of any width this byte makes a NaN, and as an index it is out of range. */
enum { POISON = 0xff };

/* ---- base.c -------------------------------------------------------------------------------- */

__attribute__((noreturn, format(printf, 1, 2))) void sim_die(const char *format, ...);
void *sim_zeroed(size_t bytes);
long sim_setting(const char *name, long otherwise);
bool sim_setting_is(const char *name, const char *value);
/* Takes a long time if SIM_SLOW names this route. */
void sim_dawdle_if_slow(const char *route);
unsigned sim_random(unsigned below);

int sim_lock(void);
void sim_unlock(const int *unused);
/* Holds the lock to the end of the scope. */
#define SIM_LOCKED __attribute__((cleanup(sim_unlock), unused)) const int locked = sim_lock()

/* ---- faults.c ------------------------------------------------------------------------------ */

/* Counts a pass through `point`, and says whether it is the one to fail. */
bool sim_fails(const char *point);
bool sim_drops(const char *call);
/* Waits, without the lock, for as long as `point` is held. */
void sim_wait_if_held(const char *point);
/* Notes an error for cudaGetLastError, and returns it. */
cudaError_t sim_error(cudaError_t error);
/* A fault on the GPU is sticky: all work ends, and every later call fails. */
void sim_crash(void);
cudaError_t sim_crashed(void);
cudaError_t sim_enter(const char *call);

#define SIM_TRY(call)               \
    do {                            \
        cudaError_t tried = (call); \
        if (tried != cudaSuccess)   \
            return tried;           \
    } while (0)

/* Opens every function of the runtime. */
#define SIM_CALL(name) \
    SIM_LOCKED;        \
    SIM_TRY(sim_enter(name))

/* Any two NCCL communicators can deadlock each other, and so can one and a CUDA-aware MPI. So on a
 * GPU only one of them may have work outstanding. `comm` is NULL for MPI. */
void sim_traffic(int device, const void *comm, int change);

/* ---- capture.c ----------------------------------------------------------------------------- */

cudaError_t sim_check_capture(const char *call);
bool sim_is_captured(cudaStream_t stream);

/* ---- devices.c ----------------------------------------------------------------------------- */

/* This thread's GPU. */
int sim_device(void);

/* ---- memory.c ------------------------------------------------------------------------------ */

enum { PAGEABLE = -2, PINNED = -1 };

typedef enum origin { FROM_MALLOC, FROM_POOL, FROM_IMPORT, FROM_REGISTERING } origin;

typedef struct region {
    char *start;
    size_t bytes;
    int place;
    origin origin;
    char *pages; /* NULL for registered memory; else followed by a page that always faults */
    size_t page_bytes;
    _Atomic int *importers; /* NULL unless it is shared between processes */
    int file;               /* of an export */
    struct region *next;
} region;

cudaError_t sim_allocate(void **pointer, size_t bytes, int place, origin from);
void sim_release(void *pointer, bool on_device, origin from);
/* NULL for pageable memory. */
region *sim_region(const void *pointer);
/* Puts the file in the place of a region's pages. */
void sim_map_file(const region *r, int file);
/* ipc.c's part in releasing a region that has `importers`. */
void sim_end_sharing(region *r);

/* PAGEABLE, PINNED or the GPU's number. Dies if the range leaves the allocation that it starts in.
 */
int sim_place(const void *pointer, size_t bytes);
/* Dies unless `device` can reach the range. */
void sim_reach(int device, const void *pointer, size_t bytes, const char *who);
/* Device memory faults unless it is open. */
void sim_memory_open(bool open);
void sim_forget_registrations(void);

/* ---- stream.c ------------------------------------------------------------------------------ */

/* The head of a malloc'ed piece of queued work, which the stream frees. */
typedef struct work {
    /* Runs with device memory open, again and again until it returns true. */
    bool (*run)(struct work *self);
    struct work *next;
    unsigned delay;
} work;

/* The place in a stream after its first `count` pieces of work. */
typedef struct mark {
    cudaStream_t stream;
    uint64_t count;
} mark;

/* The stream behind a handle, where NULL is the current GPU's default stream. */
cudaStream_t sim_stream(cudaStream_t handle);
int sim_stream_device(cudaStream_t stream);
mark sim_queue(cudaStream_t stream, work *added);
/* The end of what is queued so far. */
mark sim_mark(cudaStream_t stream);
void sim_queue_wait(cudaStream_t stream, mark awaited);
/* Lets the GPU move a little, then says whether it has passed the mark. */
cudaError_t sim_poll(mark awaited);
cudaError_t sim_await(mark awaited);
/* Waits for every stream, as freeing memory does. */
void sim_drain(void);
void sim_discard_work(void);

#pragma GCC visibility pop

#endif
