/* The slots of a shm_link in GPU memory, which the node's ranks map by CUDA IPC. A channel's are on
 * its leader's GPU. So data crosses once, by NVLink or PCIe, and kernels read only their own GPU.
 */
#ifndef ENGINE_GPU_SLOTS_H
#define ENGINE_GPU_SLOTS_H

#include "src/device/device.h"
#include "src/engine/shm_link.h"

/* Each rank has one block, with the slots of all channels that it leads. */
typedef struct gpu_slots {
    int rank, count;    /* in the node: this one, and how many have a block */
    size_t own_bytes;   /* 0 unless this rank has its block */
    device_export made; /* of that */
    char *blocks[MAX_CHANNELS];
} gpu_slots;

/* These run on the current GPU, and may wait for its work. The first two say whether they worked.
 * `exports` has each local rank's, `stride` bytes apart. */
bool gpu_slots_export(gpu_slots *s, const pipeline *p);
bool gpu_slots_import(gpu_slots *s, const device_export *exports, size_t stride);
void gpu_slots_drop_imports(gpu_slots *s);
/* Only once all ranks of the node have dropped their imports. */
void gpu_slots_drop_export(gpu_slots *s);

/* The link through these slots, which takes turns with `on_host` by the same flags. */
shm_link gpu_slots_link(const gpu_slots *s, const shm_link *on_host);

#endif
