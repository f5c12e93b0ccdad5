/* hvd.h: one rank's codec state as bytes. */
#include "src/api/hvd_state.h"
#include "src/state/manage.h"

#include <stdlib.h>
#include <string.h>

hvd_status state_open_archive(archive *a, communicator *c, const char *only)
{
    size_t count = 1;
    for (const communicator *each = c; !only && (each = comm_next(each));)
        count++;
    *a = (archive){
        .sets = calloc(count, sizeof(archived_set)), .room = malloc(sizeof(record)), .only = only};
    if (!a->sets || !a->room)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    for (; a->count < count; a->count++, c = comm_next(c)) {
        const services *s = comm_services(c);
        TRY(comm_check_usable(c));
        TRY(state_check_idle(s->names, only ? only : ""));
        a->sets[a->count] =
            (archived_set){.names = s->names, .pipe = s->pipeline, .members = comm_members(c)};
    }
    archive_identify(a);
    return HVD_OK;
}

void state_close_archive(archive *a)
{
    free(a->sets);
    free(a->room);
}

typedef struct state_buffer {
    void *to;
    const void *from;
    size_t bytes;
    size_t *needed;
    const char *only;
    bool any_layout;
} state_buffer;

static hvd_status write_memory(void *argument, const void *data, size_t bytes)
{
    state_buffer *b = argument;
    b->to = mempcpy(b->to, data, bytes);
    return HVD_OK;
}

static hvd_status read_memory(void *argument, void *data, size_t bytes)
{
    state_buffer *b = argument;
    memcpy(data, b->from, bytes);
    b->from = (const char *)b->from + bytes;
    return HVD_OK;
}

static hvd_status export_from(const archive *a, state_buffer *b)
{
    record_sink counter = {0};
    TRY(archive_export(a, &counter));
    *b->needed = counter.bytes;
    if (!b->to)
        return HVD_OK;
    if (b->bytes < counter.bytes)
        return FAIL(HVD_ERR_ARGUMENT, "the state takes %zu bytes, but the buffer has %zu",
                    (size_t)counter.bytes, b->bytes);
    return archive_export(a, &(record_sink){.write = write_memory, .to = b});
}

static hvd_status import_into(archive *a, state_buffer *b)
{
    record_source in = {.read = read_memory,
                        .from = b,
                        .what = "the buffer",
                        .bytes = b->bytes,
                        .several = b->any_layout};
    hvd_status status = archive_read(a, &in, b->any_layout);
    if (status == HVD_OK && a->only)
        status = state_replace(a->sets->names, a->only, &a->sets->staged);
    archive_settle(a, status == HVD_OK && !a->only);
    return status;
}

static hvd_status check_buffer(const state_buffer *b)
{
    if (!b->from && !b->needed)
        return REFUSE("an import needs a buffer, and an export room for the size");
    const void *buffer = b->from ? b->from : b->to;
    if (buffer && device_of(buffer) != HOST_MEMORY)
        return REFUSE("the buffer must be in host memory");
    return HVD_OK;
}

static hvd_status export_or_import(communicator *c, void *argument)
{
    state_buffer *b = argument;
    TRY(check_buffer(b));
    archive a;
    hvd_status status = state_open_archive(&a, c, b->only);
    if (status == HVD_OK)
        status = b->from ? import_into(&a, b) : export_from(&a, b);
    state_close_archive(&a);
    return status;
}

/* The next call under each name finds out whether the import failed on the other ranks too. */
static hvd_status import(communicator *c, void *argument)
{
    const char *only = ((const state_buffer *)argument)->only;
    hvd_status status = export_or_import(c, argument);
    for (communicator *each = c; status != HVD_OK && each; each = only ? NULL : comm_next(each))
        state_note_failed_import(comm_services(each)->names, only ? only : "");
    return status;
}

static hvd_status run(comm_work *work, state_buffer b, const hvd_options *options)
{
    communicator *c = NULL;
    TRY(lookup_name(options, &c, &b.only));
    b.only = *b.only ? b.only : NULL;
    if (!b.only && comm_members(c))
        return FAIL(HVD_ERR_ARGUMENT, "the options have a process set, but no name");
    return comm_locally(c, work, &b);
}

hvd_status hvd_state_export(void *buffer, size_t capacity, size_t *bytes,
                            const hvd_options *options)
{
    return run(export_or_import, (state_buffer){.to = buffer, .bytes = capacity, .needed = bytes},
               options);
}

hvd_status hvd_state_import(const void *buffer, size_t bytes, const hvd_options *options)
{
    return run(import, (state_buffer){.from = buffer, .bytes = bytes}, options);
}

hvd_status hvd_state_import_any_layout(const void *buffer, size_t bytes, const hvd_options *options)
{
    return run(import, (state_buffer){.from = buffer, .bytes = bytes, .any_layout = true}, options);
}
