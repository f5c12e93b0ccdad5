/* hvd.h: one rank's codec state as bytes. */
#include "src/api/hvd_state.h"
#include "src/device/device.h"
#include "src/state/manage.h"

#include <stdlib.h>
#include <string.h>

/* Of all sets, or if there is `only` one name, of its set `home`. */
static hvd_status open_archive(archive *a, communicator *home, const char *only)
{
    size_t count = 1;
    while (!only && comm_at(count))
        count++;
    *a = (archive){
        .sets = calloc(count, sizeof(holding)), .room = malloc(sizeof(record)), .only = only};
    if (!a->sets || !a->room)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    for (; a->count < count; a->count++) {
        communicator *c = only ? home : comm_at(a->count);
        TRY(state_check_sound(c));
        TRY(state_check_idle(&c->names, only ? only : ""));
        a->sets[a->count] =
            (holding){.names = &c->names, .team = &c->engine.pipeline, .members = c->members};
    }
    archive_identify(a);
    return HVD_OK;
}

hvd_status state_open_archive(archive *a)
{
    return open_archive(a, NULL, NULL);
}

void state_close_archive(archive *a)
{
    free(a->sets);
    free(a->room);
}

typedef struct transfer {
    void *to;
    const void *from;
    size_t bytes;
    size_t *needed;
    const char *only;
} transfer;

static hvd_status write_memory(void *argument, const void *data, size_t bytes)
{
    transfer *t = argument;
    t->to = mempcpy(t->to, data, bytes);
    return HVD_OK;
}

static hvd_status read_memory(void *argument, void *data, size_t bytes)
{
    transfer *t = argument;
    memcpy(data, t->from, bytes);
    t->from = (const char *)t->from + bytes;
    return HVD_OK;
}

static hvd_status export_from(const archive *a, transfer *t)
{
    record_sink counter = {0};
    TRY(archive_export(a, &counter));
    *t->needed = counter.bytes;
    if (!t->to)
        return HVD_OK;
    if (t->bytes < counter.bytes)
        return FAIL(HVD_ERR_ARGUMENT, "the state takes %zu bytes, but the buffer has %zu",
                    (size_t)counter.bytes, t->bytes);
    return archive_export(a, &(record_sink){.write = write_memory, .to = t});
}

static hvd_status import_into(archive *a, transfer *t)
{
    record_source in = {.read = read_memory, .from = t, .what = "the buffer", .bytes = t->bytes};
    hvd_status status = archive_read(a, &in, false);
    if (status == HVD_OK && a->only)
        status = state_replace(a->sets->names, a->only, &a->sets->staged);
    archive_settle(a, status == HVD_OK && !a->only);
    return status;
}

static hvd_status check_buffer(const transfer *t)
{
    if (!t->from && !t->needed)
        return REFUSE("an import needs a buffer, and an export room for the size");
    const void *buffer = t->from ? t->from : t->to;
    if (buffer && device_of(buffer) != HOST_MEMORY)
        return REFUSE("the buffer must be in host memory");
    return HVD_OK;
}

static hvd_status do_transfer(communicator *c, void *argument)
{
    transfer *t = argument;
    TRY(check_buffer(t));
    archive a;
    hvd_status status = open_archive(&a, c, t->only);
    if (status == HVD_OK)
        status = t->from ? import_into(&a, t) : export_from(&a, t);
    state_close_archive(&a);
    return status;
}

/* The next call under each name finds out whether the import failed on the other ranks too. */
static hvd_status do_import(communicator *c, void *argument)
{
    const char *only = ((const transfer *)argument)->only;
    hvd_status status = do_transfer(c, argument);
    for (communicator *each = c; status != HVD_OK && each; each = only ? NULL : each->next)
        state_note_failed_import(&each->names, only ? only : "");
    return status;
}

static hvd_status run_transfer(hvd_status (*work)(communicator *, void *), transfer t,
                               const hvd_options *options)
{
    communicator *c = NULL;
    TRY(state_pick(options, &c, &t.only));
    t.only = *t.only ? t.only : NULL;
    if (!t.only && c->set != 0)
        return FAIL(HVD_ERR_ARGUMENT, "the options have a process set, but no name");
    return comm_locally(c, work, &t);
}

hvd_status hvd_state_export(void *buffer, size_t capacity, size_t *bytes,
                            const hvd_options *options)
{
    return run_transfer(do_transfer, (transfer){.to = buffer, .bytes = capacity, .needed = bytes},
                        options);
}

hvd_status hvd_state_import(const void *buffer, size_t bytes, const hvd_options *options)
{
    return run_transfer(do_import, (transfer){.from = buffer, .bytes = bytes}, options);
}
