/* hvd.h: the calls that change codec state in place. */
#include "src/api/hvd_state.h"

#include "src/base/sized.h"
#include "src/state/manage.h"

hvd_status state_check_sound(const communicator *c)
{
    if (c->failure != HVD_OK)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good: %s", c->failure_text);
    return HVD_OK;
}

hvd_status state_pick(const hvd_options *options, communicator **c, const char **name)
{
    hvd_options read = {0};
    if (options)
        TRY(SIZED_READ(hvd_options, &read, options));
    *name = read.name ? read.name : "";
    return comm_for(options, c);
}

typedef struct chore {
    hvd_status (*act)(names *all, const char *name); /* NULL to rescale */
    double factor;
    const char *name;
} chore;

static hvd_status do_chore(communicator *c, void *argument)
{
    const chore *it = argument;
    TRY(state_check_sound(c));
    return it->act ? it->act(&c->names, it->name) : state_rescale(&c->names, it->name, it->factor);
}

static hvd_status run_chore(chore it, const hvd_options *options)
{
    communicator *c = NULL;
    TRY(state_pick(options, &c, &it.name));
    return comm_locally(c, do_chore, &it);
}

hvd_status hvd_state_rescale(double factor, const hvd_options *options)
{
    return run_chore((chore){.factor = factor}, options);
}

hvd_status hvd_state_mark(const hvd_options *options)
{
    return run_chore((chore){.act = state_mark}, options);
}

hvd_status hvd_state_rollback(const hvd_options *options)
{
    return run_chore((chore){.act = state_rollback}, options);
}

hvd_status hvd_state_drop(const hvd_options *options)
{
    return run_chore((chore){.act = state_drop}, options);
}
