/* What the library asks of a GPU. The folder cuda/ answers, or absent.c in a build without CUDA. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "src/device/driver.h"
#include "src/device/executor.h"

enum { BUS_ID = 16, MAX_GPUS = 64 };

/* For reports: "CUDA 13.0", or "none". */
const char *device_support(void);
/* Fails in a build without CUDA, and says how to get one with it. */
hvd_status device_check_built(void);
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

/* What a thread had before it entered a GPU. */
typedef struct device_visit {
    void *context;
    int capture_mode;
    bool entered;
} device_visit;

/* Makes the GPU current, and exempts this thread from the program's graph captures, which most
 * calls of CUDA's would otherwise end. Leave even if this fails. */
hvd_status device_enter(int ordinal, device_visit *visit);
void device_leave(const device_visit *visit);

/* A communicator that uses a GPU holds it. The last to let go destroys the streams and the events
 * that they have shared. */
void device_hold(void);
void device_let_go(void);

/* Queues a codec's kernel on the current GPU. */
hvd_status device_launch(const codec *with, const codec_job *job, void *stream);

/* ---- Memory for state ---------------------------------------------------------------------- */

/* Each GPU has one stream that orders all of this, so that nothing here waits for the program's
 * work. What they have queued is done once device_memory_is_settled. */
hvd_status device_memory_stream(int ordinal, void **stream);
bool device_memory_is_settled(int ordinal, hvd_status *failure);

/* New memory holds zeros. */
hvd_status device_allocate(int ordinal, size_t bytes, void **out);
void device_free(int ordinal, void *memory);
/* If one side is host memory, it waits for the copy. */
hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes);

/* A framework's allocator, which may have taken the whole GPU for its cache. Results start as zero.
 */
typedef struct device_lender {
    void (*allocate)(int ordinal, size_t bytes, void *stream, void **memory);
    void (*take_back)(void *memory, int *is_foreign);
} device_lender;

/* Takes state and scratch from it from now on. NULL ends that, and nothing is freed any more. */
void device_borrow_from(const device_lender *given);

/* ---- Memory that other processes reach, by CUDA IPC ---------------------------------------- */

typedef struct device_export {
    bool exists;
    char handle[64];
} device_export;

/* On the current GPU, and all may wait for its work. The first two give NULL where the system does
 * not allow it. An export must outlast its imports. */
void *device_make_export(size_t bytes, device_export *made);
/* It tests the mapping, in a place of the memory that `importer` picks. */
void *device_import(const device_export *theirs, int importer);
void device_drop_import(void *memory);
void device_drop_export(void *memory);

/* ---- The program's streams ----------------------------------------------------------------- */

/* A marker is an event that stands for the work now on a stream. Any thread may query it. A stream
 * that is being captured is refused. */
hvd_status device_mark(int ordinal, void *stream, void **marker);
bool device_passed(void *marker, hvd_status *failure);
/* Takes NULL. */
void device_unmark(void *marker);

/* ---- The library's streams and scratch ----------------------------------------------------- */

typedef struct device_config {
    int ordinal;
    int channels; /* each gets a stream */
    size_t scratch_bytes, pinned_bytes;
    void *shared; /* host memory that the GPU must reach, or NULL */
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

#endif
