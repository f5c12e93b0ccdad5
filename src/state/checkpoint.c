#include "src/state/checkpoint.h"

#include "src/base/whole_file.h"
#include "src/net/tags.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 4 << 20 };

typedef struct checkpoint {
    waiter *waiter;
    archive *archive;
    const char *path;
    net_comm comm;
    whole_file file;

    /* Loading. */
    char *chunk;
    size_t at, filled; /* in the chunk */
    uint64_t unread;   /* in the file */
    bool all_failed;   /* every rank has the error already */
} checkpoint;

/* MPI may keep this after a timeout, so it cannot be on the stack. Checkpoints take turns. */
static uint64_t file_bytes;

/* ---- Saving -------------------------------------------------------------------------------- */

/* Synchronous, or all ranks' records would pile up at rank 0. An empty message ends a rank's. */
static hvd_status send_record(void *argument, const record *r)
{
    checkpoint *k = argument;
    size_t bytes = r ? RECORD_HEAD + r->bytes : 0;
    return waiter_complete(k->waiter,
                           net_issend(k->comm, r, bytes, 0, TAG_CHECKPOINT, &k->waiter->request));
}

static hvd_status send_records(checkpoint *k)
{
    hvd_status status = archive_write(k->archive, true, send_record, k);
    if (!status_is_final(status))
        TRY(send_record(k, NULL));
    return status;
}

/* After an error it still takes what comes, so that the sender gets to hear of it. */
static hvd_status collect_records(checkpoint *k, int rank, record_sink *out)
{
    hvd_status status = HVD_OK;
    for (;;) {
        net_request *receive = &k->waiter->request;
        TRY(waiter_complete(k->waiter, net_irecv(k->comm, k->archive->room, sizeof(record), rank,
                                                 TAG_CHECKPOINT, receive)));
        if (receive->received_bytes == 0)
            return status;
        if (status == HVD_OK)
            status = records_put(out, k->archive->room);
    }
}

static hvd_status begin_file(checkpoint *k, record_sink *out)
{
    TRY(whole_file_create(&k->file, k->path));
    TRY(records_begin(out));
    return archive_write(k->archive, true, records_put, out);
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
    bool writes = k->comm.rank == 0;
    TRY(waiter_fail_together(k->waiter, writes ? begin_file(k, &out) : HVD_OK));
    for (int turn = 1; turn < k->comm.size; turn++)
        TRY(waiter_fail_together(k->waiter, writes                 ? collect_records(k, turn, &out)
                                            : turn == k->comm.rank ? send_records(k)
                                                                   : HVD_OK));
    return waiter_fail_together(k->waiter, writes ? end_file(k, &out) : HVD_OK);
}

hvd_status checkpoint_save(waiter *w, archive *a, const char *path)
{
    checkpoint k = {.waiter = w, .archive = a, .path = path, .comm = w->monitor->comm};
    hvd_status status = save(&k);
    whole_file_close(&k.file);
    return status;
}

/* ---- Loading ------------------------------------------------------------------------------- */

/* Every rank parses the same bytes, and so all want a new chunk at the same places. One that has
 * given up meanwhile meets the others from `load`. */
static hvd_status next_chunk(checkpoint *k)
{
    k->at = 0;
    k->filled = k->unread < CHUNK ? (size_t)k->unread : CHUNK;
    k->unread -= k->filled;
    hvd_status status = k->comm.rank == 0 ? whole_file_read(&k->file, k->chunk, k->filled) : HVD_OK;
    status = waiter_fail_together(k->waiter, status);
    if (status == HVD_OK)
        status = waiter_broadcast(k->waiter, k->chunk, k->filled, 0);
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

static hvd_status load(checkpoint *k, bool any_layout)
{
    k->chunk = malloc(CHUNK);
    hvd_status status = k->chunk ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
    if (status == HVD_OK && k->comm.rank == 0)
        status = whole_file_open(&k->file, k->path, &file_bytes);
    TRY(waiter_fail_together(k->waiter, status));
    TRY(waiter_broadcast(k->waiter, &file_bytes, sizeof file_bytes, 0));
    k->unread = file_bytes;

    record_source in = {.read = read_broadcast, .from = k, .what = k->path, .bytes = k->unread};
    status = archive_read(k->archive, &in, any_layout);
    if (!k->all_failed)
        status = waiter_fail_together(k->waiter, status);
    archive_settle(k->archive, status == HVD_OK);
    return status;
}

hvd_status checkpoint_load(waiter *w, archive *a, const char *path, bool any_layout)
{
    checkpoint k = {.waiter = w, .archive = a, .path = path, .comm = w->monitor->comm};
    hvd_status status = load(&k, any_layout);
    whole_file_close(&k.file);
    if (!status_is_final(status)) /* after which MPI may still hold it */
        free(k.chunk);
    return status; // NOLINT(clang-analyzer-unix.Malloc)
}
