#include "src/engine/gpu_slots.h"

/* Larger than on the host, since each piece costs a few launches. */
enum { SLOT_BYTES = 16 * sizeof(float) * GROUP_BLOCKS * BLOCK };

static size_t channel_bytes(const pipeline *p)
{
    return (size_t)SLOT_BYTES * (size_t)p->layout->local_size;
}

bool gpu_slots_export(gpu_slots *s, const pipeline *p)
{
    const layout *l = p->layout;
    s->rank = l->local_rank;
    s->count = l->local_size == 1 ? 0 : l->local_size < p->slices ? l->local_size : p->slices;
    if (s->rank >= s->count || s->own_bytes > 0)
        return true;
    size_t bytes = 0;
    for (int channel = 0; channel < pipeline_channels(p); channel++)
        bytes += pipeline_leads(p, channel) ? channel_bytes(p) : 0;
    s->blocks[s->rank] = device_make_export(bytes, &s->made);
    s->own_bytes = s->made.exists ? bytes : 0;
    return s->made.exists;
}

bool gpu_slots_import(gpu_slots *s, const device_export *exports, size_t stride)
{
    for (int rank = 0; rank < s->count; rank++) {
        const void *theirs = (const char *)exports + stride * (size_t)rank;
        if (rank != s->rank && !(s->blocks[rank] = device_import(theirs, s->rank)))
            return false;
    }
    return true;
}

void gpu_slots_drop_imports(gpu_slots *s)
{
    for (int rank = 0; rank < s->count; rank++) {
        if (rank != s->rank && s->blocks[rank]) {
            device_drop_import(s->blocks[rank]);
            s->blocks[rank] = NULL;
        }
    }
}

void gpu_slots_drop_export(gpu_slots *s)
{
    if (s->own_bytes > 0)
        device_drop_export(s->blocks[s->rank]);
    *s = (gpu_slots){0};
}

shm_link gpu_slots_link(const gpu_slots *s, const shm_link *on_host)
{
    const pipeline *p = &on_host->pipeline;
    shm_link made = shm_link_seen_from(on_host, NULL);
    made.link.name = "cuda ipc";
    made.link.piece_bytes = SLOT_BYTES;
    size_t used[MAX_CHANNELS] = {0};
    for (int channel = 0; s->count > 0 && channel < pipeline_channels(p); channel++) {
        int leader = pipeline_leader(p, channel);
        made.slots[channel] = s->blocks[leader] + used[leader];
        used[leader] += channel_bytes(p);
    }
    return made;
}
