#include "src/engine/workspace.h"

#include "src/device/threads.h"
#include "src/net/mailbox.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, HOST_ROOM = 64 << 10 };

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static char *take(char *base, size_t *used, size_t bytes)
{
    char *taken = base ? base + *used : NULL;
    *used += aligned(bytes);
    return taken;
}

static char *take_memory(workspace *w, size_t bytes)
{
    return take(w->memory, &w->memory_bytes, bytes);
}

static char *take_staging(workspace *w, size_t bytes)
{
    return take(w->staging, &w->staging_bytes, bytes);
}

void workspace_lay_out(workspace *w, const pipeline *p, bool all_widen)
{
    bool on_gpu = executor_is_gpu(&w->executor);
    size_t least = on_gpu ? LARGEST_VARYING_GROUP : HOST_ROOM;
    w->message_room = aligned(w->sizes.largest_message > least ? w->sizes.largest_message : least);
    w->memory_bytes = w->staging_bytes = 0;
    for (int channel = 0; channel < pipeline_channels(p); channel++) {
        scratch *own = &w->channels[channel];
        bool leads = pipeline_leads(p, channel);
        bool sends = (channel % p->slices == pipeline_own_slice(p) && p->layout->size > 1) ||
                     (leads && p->layout->nodes > 1);
        if (sends || leads || all_widen)
            own->node_sum = take_memory(w, w->sizes.piece_bytes);
        if (sends) {
            own->held_sum = take_memory(w, w->sizes.piece_bytes + PIECE_GROUPS * sizeof(int32_t));
            own->arrived = take_memory(w, w->message_room);
            own->leaving = take_memory(w, w->message_room);
            own->messages = take_memory(w, MAILBOX_BUFFERS * w->message_room);
            own->staging = take_staging(w, MAILBOX_BUFFERS * w->message_room);
        }
    }
    if (on_gpu) {
        w->peaks = (double *)take_memory(w, PEAK_ROOM * sizeof(double));
        w->staged_peaks = (double *)take_staging(w, PEAK_ROOM * sizeof(double));
    }
}

hvd_status workspace_open_on_host(workspace *w, const pipeline *p, buffer_sizes sizes,
                                  lane_set lanes, int threads)
{
    *w = (workspace){.executor = host_executor(lanes), .sizes = sizes};
    workspace_lay_out(w, p, false);
    if (w->memory_bytes > 0 && !(w->memory = aligned_alloc(64, w->memory_bytes)))
        return FAIL(HVD_ERR_MEMORY, "out of memory for %zu bytes of scratch", w->memory_bytes);
    workspace_lay_out(w, p, false);
    threads_attach(&w->executor, threads < p->depth ? threads : p->depth);
    return HVD_OK;
}

void workspace_close_on_host(workspace *w)
{
    threads_detach(&w->executor);
    free(w->memory);
}
