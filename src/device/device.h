/* What the rest of the library asks of GPUs. cuda/ answers, or absent.c in a build without CUDA. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "src/config/settings.h"
#include "src/engine/link.h"
#include "src/net/exchange.h"
#include "src/shm/segment.h"

enum { HOST_MEMORY = -1, BUS_ID = 16 };

/* For reports: "CUDA 13.0, NCCL 2.28", or "none". */
const char *device_support(void);

/* The GPU that holds `pointer`, or HOST_MEMORY. Never starts CUDA. */
int device_of(const void *pointer);

/* The PCI bus ids of the first `most` GPUs; returns how many it wrote. Starts CUDA. */
int device_list(char (*bus_ids)[BUS_ID], int most);

/* The same for all of them, in the form that the topology takes. */
enum { MAX_GPUS = 64 };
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

/* Queues a codec's kernel on the current GPU. */
hvd_status device_launch(const codec *with, const codec_job *job, void *stream);

/* Memory for state. These wait for no stream but their own, and leave the current GPU as it was.
 * New memory holds zeros; a copy may have host memory on either side. */
hvd_status device_allocate(int ordinal, size_t bytes, void **out);
void device_free(int ordinal, void *memory);
hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes);
/* Hands back to CUDA what device_free has been given. CUDA waits for the whole GPU to take it, so
 * this is for calls that may block, and never for progress. */
void device_reclaim(void);

/* A marker stands for the work that is now on a stream. Any thread may ask after it. */
hvd_status device_mark(int ordinal, void *stream, void **marker);
bool device_passed(void *marker, hvd_status *failure);
/* Takes NULL. */
void device_unmark(void *marker);

/* The calls below make their own GPU current. These two put back what the thread had. */
void *device_callers_context(void);
void device_restore_context(void *callers);

/* A context's hold on this rank's GPU: streams, scratch, and perhaps a NCCL communicator. */
typedef struct device device;

typedef struct device_setup {
    int ordinal;
    exchange *exchange; /* among all ranks */
    MPI_Comm node;
    const settings *settings;
    space_sizes sizes;
    const pipeline *pipeline;
    const segment *shared;
    hvd_status *failure;
    hvd_statistics *statistics; /* gets the memory taken */
} device_setup;

/* Takes only host memory. */
hvd_status device_create(const device_setup *setup, device **out);
/* Collective, and never blocks. Call it until it is DONE, and leave the exchange to it meanwhile.
 * *status is then the same on all ranks, and after an error they may try again. On a device that is
 * open it is DONE at once. */
progress device_open(device *d, hvd_status *status);
/* The next two take NULL. */
void device_close(device *d);
/* After a final error: stops NCCL's kernels, which would wait for ever, and frees nothing. */
void device_abandon(device *d);

/* Makes it this thread's current GPU. */
void device_enter(device *d);
/* DONE once NCCL, if it is in use, has connected. */
progress device_connected(device *d);

/* The same on all ranks. */
typedef struct device_means {
    space *space;
    node_link *nccl; /* NULL if it is not in use */
    bool cuda_aware_mpi;
} device_means;

device_means device_means_of(device *d);
bool device_nccl_reduces(element wide, hvd_op op);

#endif
