/* hvd.h: checkpoints. Rank 0 alone has the file, and it passes through there a chunk at a time. */
#include "src/api/hvd_state.h"
#include "src/base/whole_file.h"
#include "src/net/tags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 4 << 20 };

typedef struct checkpoint {
    hvd_status (*act)(struct checkpoint *k);
    const char *path;
    bool any_layout;

    MPI_Comm comm;
    int rank, size;
    waiter waiter;
    archive archive;
    whole_file file;

    /* Loading. */
    char *chunk;
    size_t at, filled; /* in the chunk */
    uint64_t unread;   /* in the file */
    bool all_failed;   /* every rank has the error already */
} checkpoint;

/* What MPI may keep after a timeout, and so cannot be on the stack. Checkpoints take turns. */
static uint64_t size_room;

/* ---- Saving -------------------------------------------------------------------------------- */

/* Synchronous, or all ranks' records would pile up at rank 0. An empty message ends a rank's. */
static hvd_status send_record(void *argument, const record *r)
{
    checkpoint *k = argument;
    int bytes = r ? (int)(RECORD_HEAD + r->bytes) : 0;
    return waiter_complete(
        &k->waiter, PMPI_Issend(r, bytes, MPI_BYTE, 0, TAG_STATE, k->comm, &k->waiter.request),
        MPI_STATUS_IGNORE);
}

static hvd_status send_records(checkpoint *k)
{
    hvd_status status = archive_write(&k->archive, true, send_record, k);
    if (!status_is_final(status))
        TRY(send_record(k, NULL));
    return status;
}

/* After an error it still takes what comes, so that the sender gets to hear of it. */
static hvd_status collect_records(checkpoint *k, int rank, record_sink *out)
{
    hvd_status status = HVD_OK;
    for (;;) {
        MPI_Status got;
        int bytes = 0;
        TRY(waiter_complete(&k->waiter,
                            PMPI_Irecv(k->archive.room, sizeof(record), MPI_BYTE, rank, TAG_STATE,
                                       k->comm, &k->waiter.request),
                            &got));
        TRY_MPI(PMPI_Get_count(&got, MPI_BYTE, &bytes));
        if (bytes == 0)
            return status;
        if (status == HVD_OK)
            status = records_put(out, k->archive.room);
    }
}

static hvd_status begin_file(checkpoint *k, record_sink *out)
{
    TRY(whole_file_create(&k->file, k->path));
    TRY(records_begin(out));
    return archive_write(&k->archive, true, records_put, out);
}

static hvd_status end_file(checkpoint *k, record_sink *out)
{
    TRY(records_end(out));
    return whole_file_commit(&k->file);
}

/* All meet after each rank's turn, so that no wait grows with the size of the job. */
static hvd_status save(checkpoint *k)
{
    record_sink out = {.write = whole_file_write, .to = &k->file};
    bool writes = k->rank == 0;
    TRY(waiter_fail_together(&k->waiter, writes ? begin_file(k, &out) : HVD_OK));
    for (int turn = 1; turn < k->size; turn++)
        TRY(waiter_fail_together(&k->waiter, writes            ? collect_records(k, turn, &out)
                                             : turn == k->rank ? send_records(k)
                                                               : HVD_OK));
    return waiter_fail_together(&k->waiter, writes ? end_file(k, &out) : HVD_OK);
}

/* ---- Loading ------------------------------------------------------------------------------- */

/* Every rank parses the same bytes, and so all want a new chunk at the same places. One that has
 * given up meanwhile meets the others from `load`. */
static hvd_status next_chunk(checkpoint *k)
{
    k->at = 0;
    k->filled = k->unread < CHUNK ? (size_t)k->unread : CHUNK;
    k->unread -= k->filled;
    hvd_status status = k->rank == 0 ? whole_file_read(&k->file, k->chunk, k->filled) : HVD_OK;
    status = waiter_fail_together(&k->waiter, status);
    if (status == HVD_OK)
        status = waiter_broadcast(&k->waiter, k->chunk, k->filled, 0);
    k->all_failed = status != HVD_OK;
    return status;
}

static hvd_status read_broadcast(void *argument, void *data, size_t bytes)
{
    checkpoint *k = argument;
    while (bytes > 0) {
        if (k->at == k->filled)
            TRY(next_chunk(k));
        size_t some = k->filled - k->at < bytes ? k->filled - k->at : bytes;
        data = mempcpy(data, k->chunk + k->at, some);
        k->at += some;
        bytes -= some;
    }
    return HVD_OK;
}

static hvd_status load(checkpoint *k)
{
    k->chunk = malloc(CHUNK);
    hvd_status status = k->chunk ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
    if (status == HVD_OK && k->rank == 0)
        status = whole_file_open(&k->file, k->path, &size_room);
    TRY(waiter_fail_together(&k->waiter, status));
    TRY(waiter_broadcast(&k->waiter, &size_room, sizeof size_room, 0));
    k->unread = size_room;

    record_source in = {.read = read_broadcast, .from = k, .what = k->path, .bytes = k->unread};
    status = archive_read(&k->archive, &in, k->any_layout);
    if (!k->all_failed)
        status = waiter_fail_together(&k->waiter, status);
    archive_settle(&k->archive, status == HVD_OK);
    return status;
}

/* ---- Both ---------------------------------------------------------------------------------- */

static hvd_status do_checkpoint(communicator *c, void *argument)
{
    checkpoint *k = argument;
    k->comm = c->comm;
    char what[240];
    snprintf(what, sizeof what, "the checkpoint %.200s", k->path);
    k->waiter = (waiter){.monitor = &c->monitor,
                         .what = what,
                         .warning = c->settings.stall_warning,
                         .timeout = c->settings.timeout};
    k->rank = c->engine.pipeline.layout->rank;
    k->size = c->engine.pipeline.layout->size;
    hvd_status status = waiter_fail_together(&k->waiter, state_open_archive(&k->archive));
    if (status == HVD_OK)
        status = k->act(k);
    whole_file_close(&k->file);
    if (status_is_final(status)) /* MPI may still hold the buffers */
        return status;
    state_close_archive(&k->archive);
    free(k->chunk);
    return status;
}

/* The path is part of what the ranks agree on: a program that gives each rank its own expects a
 * file from each. */
static hvd_status run_checkpoint(const char *function, checkpoint k)
{
    communicator *c = comm_default();
    if (!c)
        return HVD_ERR_STATE;
    char *what = NULL;
    hvd_status refused = HVD_OK;
    if (!k.path || !*k.path)
        refused = REFUSE("%s needs a path, on every rank", function);
    else if (asprintf(&what, "%s(%s)", function, k.path) < 0)
        refused = FAIL(HVD_ERR_MEMORY, "out of memory");
    hvd_status status =
        comm_together(c, refused == HVD_OK ? what : function, refused, do_checkpoint, &k);
    if (refused == HVD_OK)
        free(what);
    return status;
}

hvd_status hvd_state_save(const char *path)
{
    return run_checkpoint(__func__, (checkpoint){.act = save, .path = path});
}

hvd_status hvd_state_load(const char *path)
{
    return run_checkpoint(__func__, (checkpoint){.act = load, .path = path});
}

hvd_status hvd_state_load_any_layout(const char *path)
{
    return run_checkpoint(__func__, (checkpoint){.act = load, .path = path, .any_layout = true});
}
