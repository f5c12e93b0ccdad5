/* hvd.h: the calls on codec state that do not communicate. */
#include "src/api/hvd_state.h"

#include "src/base/sized.h"
#include "src/device/device.h"
#include "src/state/upkeep.h"

#include <stdlib.h>
#include <string.h>

hvd_status state_check_sound(const context *c)
{
    if (c->failure != HVD_OK)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good: %s", c->failure_text);
    return HVD_OK;
}

hvd_status state_pick(const hvd_options *options, context **c, const char **name)
{
    hvd_options read = {0};
    if (options)
        TRY(SIZED_READ(hvd_options, &read, options));
    *name = read.name ? read.name : "";
    return context_for(options, c);
}

/* ---- Upkeep -------------------------------------------------------------------------------- */

typedef struct chore {
    hvd_status (*act)(names *all, const char *name); /* NULL to rescale */
    double factor;
    const char *name;
} chore;

static hvd_status do_chore(context *c, void *argument)
{
    const chore *it = argument;
    TRY(state_check_sound(c));
    return it->act ? it->act(&c->names, it->name) : upkeep_rescale(&c->names, it->name, it->factor);
}

static hvd_status run_chore(chore it, const hvd_options *options)
{
    context *c = NULL;
    TRY(state_pick(options, &c, &it.name));
    return context_locally(c, do_chore, &it);
}

hvd_status hvd_state_rescale(double factor, const hvd_options *options)
{
    return run_chore((chore){.factor = factor}, options);
}

hvd_status hvd_state_mark(const hvd_options *options)
{
    return run_chore((chore){.act = upkeep_mark}, options);
}

hvd_status hvd_state_rollback(const hvd_options *options)
{
    return run_chore((chore){.act = upkeep_rollback}, options);
}

hvd_status hvd_state_drop(const hvd_options *options)
{
    return run_chore((chore){.act = upkeep_drop}, options);
}

/* ---- Export and import --------------------------------------------------------------------- */

hvd_status state_open_archive(archive *a)
{
    size_t count = 1;
    while (context_at(count))
        count++;
    *a = (archive){.sets = calloc(count, sizeof(holding)), .room = malloc(sizeof(record))};
    if (!a->sets || !a->room)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    for (; a->count < count; a->count++) {
        context *c = context_at(a->count);
        TRY(state_check_sound(c));
        TRY(upkeep_check_idle(&c->names, ""));
        a->sets[a->count] =
            (holding){.names = &c->names, .team = &c->engine.crew, .members = c->members};
    }
    archive_identify(a);
    return HVD_OK;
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
    archive_settle(a, status == HVD_OK);
    return status;
}

static hvd_status do_transfer(context *c, void *argument)
{
    (void)c;
    transfer *t = argument;
    archive a;
    hvd_status status = state_open_archive(&a);
    if (status == HVD_OK)
        status = t->from ? import_into(&a, t) : export_from(&a, t);
    state_close_archive(&a);
    return status;
}

static hvd_status run_transfer(transfer t)
{
    context *c = context_default();
    if (!c)
        return HVD_ERR_STATE;
    const void *buffer = t.from ? t.from : t.to;
    if (buffer && device_of(buffer) != HOST_MEMORY)
        return FAIL(HVD_ERR_ARGUMENT, "the buffer must be in host memory");
    return context_locally(c, do_transfer, &t);
}

hvd_status hvd_state_export(void *buffer, size_t capacity, size_t *bytes)
{
    if (!bytes)
        return FAIL(HVD_ERR_ARGUMENT, "hvd_state_export needs somewhere to put the size");
    return run_transfer((transfer){.to = buffer, .bytes = capacity, .needed = bytes});
}

hvd_status hvd_state_import(const void *buffer, size_t bytes)
{
    if (!buffer)
        return FAIL(HVD_ERR_ARGUMENT, "the buffer is NULL");
    return run_transfer((transfer){.from = buffer, .bytes = bytes});
}
