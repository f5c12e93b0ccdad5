/* What the library asks of a GPU. The folder cuda/ answers, or absent.c in a build without CUDA. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "src/device/executor.h"

enum { HOST_MEMORY = -1, BUS_ID = 16, MAX_GPUS = 64 };

/* For reports: "CUDA 13.0, NCCL 2.28", or "none". */
const char *device_support(void);
/* The ordinal of the GPU that holds `pointer`, or HOST_MEMORY. This never starts CUDA. */
int device_of(const void *pointer);
/* The PCI bus ids of the first `most` GPUs; returns how many it wrote. This starts CUDA. */
int device_list(char (*bus_ids)[BUS_ID], int most);
hvd_status device_bus_id(int ordinal, char bus_id[BUS_ID]);

/* All bus ids, in the form that the topology takes. */
typedef struct gpu_list {
    int count;
    const char *bus_ids[MAX_GPUS];
    char text[MAX_GPUS][BUS_ID];
} gpu_list;

static inline void gpu_list_fill(gpu_list *list)
{
    list->count = device_list(list->text, MAX_GPUS);
    for (int i = 0; i < MAX_GPUS; i++)
        list->bus_ids[i] = list->text[i];
}

/* ---- The thread's current GPU -------------------------------------------------------------- */

hvd_status device_select(int ordinal);
/* These two save and restore the CUDA context that the program's thread had. */
void *device_callers_context(void);
void device_restore_context(void *callers);

/* Queues a codec's kernel on the current GPU. */
hvd_status device_launch(const codec *with, const codec_job *job, void *stream);

/* ---- Memory for state ---------------------------------------------------------------------- */

/* These wait for no stream but their own, and leave the current GPU as it was. New memory holds
 * zeros, and a copy may have host memory on either side. */
hvd_status device_allocate(int ordinal, size_t bytes, void **out);
void device_free(int ordinal, void *memory);
hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes);
/* Hands back to CUDA what device_free has been given. CUDA waits for the whole GPU to take it, so
 * this is for calls that may block, and never for the progress loop. */
void device_reclaim(void);

/* ---- The program's streams ----------------------------------------------------------------- */

/* A marker is an event that stands for the work now on a stream. Any thread may query it. */
hvd_status device_mark(int ordinal, void *stream, void **marker);
bool device_passed(void *marker, hvd_status *failure);
/* Takes NULL. */
void device_unmark(void *marker);

/* ---- The library's streams and scratch ----------------------------------------------------- */

typedef struct device_config {
    int channels; /* each gets a stream */
    size_t scratch_bytes, pinned_bytes;
    void *shared; /* the node's shared memory, or NULL */
    size_t shared_bytes;
    hvd_status *failure; /* where the executor's failures go */
} device_config;

typedef struct device {
    executor executor;
    void *scratch; /* on the GPU */
    void *pinned;  /* on the host */
    void *shared;  /* as the GPU addresses it */
} device;

/* On the current GPU. This may wait for all of its work. Close `d` even if this fails. */
hvd_status device_open(device *d, const device_config *config);
/* Leaves it zeroed, and is safe on one that is. */
void device_close(device *d);
/* Destroys the markers that are kept for use again. */
void device_free_spare_markers(void);

#endif
