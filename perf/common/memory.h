/* Host and GPU memory behind one table, so that the benchmarks are written once for both. */
#ifndef PERF_MEMORY_H
#define PERF_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Every operation fails the program if it cannot be done. */
typedef struct memory {
    bool on_gpu;
    char description[320];
    unsigned char uuid[16]; /* of the GPU */
    void *stream;           /* the cudaStream_t that all GPU work is queued on */

    void *(*allocate)(size_t bytes);
    void (*release)(void *buffer);
    void *(*allocate_pinned)(size_t bytes); /* host memory for staging; GPU only */
    void (*release_pinned)(void *buffer);

    /* These two are only queued. Either side of a copy may be host memory. */
    void (*copy)(void *to, const void *from, size_t bytes);
    void (*set)(void *buffer, int byte, size_t bytes);
    void (*wait)(void);

    /* Seconds that the work between the two took; by events on a GPU. */
    void (*start_timer)(void);
    double (*stop_timer)(void);
} memory;

const memory *host_memory(void);

/* Makes the CUDA device current. A negative one stands for "none was found", and fails. Work goes
 * to a new stream, or to CUDA's null stream. */
const memory *gpu_memory(int device, bool null_stream);

static inline void copy_now(const memory *place, void *to, const void *from, size_t bytes)
{
    place->copy(to, from, bytes);
    place->wait();
}

static inline void set_now(const memory *place, void *buffer, int byte, size_t bytes)
{
    place->set(buffer, byte, bytes);
    place->wait();
}

#endif
