/* hvd.h: the calls that change codec state in place. */
#include "src/api/lookup.h"
#include "src/state/manage.h"

typedef struct change {
    hvd_status (*act)(names *all, const char *name); /* NULL to rescale */
    double factor;
    const char *name;
} change;

static hvd_status apply(communicator *c, void *argument)
{
    const change *wanted = argument;
    TRY(comm_check_usable(c));
    names *all = comm_services(c)->names;
    return wanted->act ? wanted->act(all, wanted->name)
                       : state_rescale(all, wanted->name, wanted->factor);
}

static hvd_status run(change wanted, const hvd_options *options)
{
    communicator *c = NULL;
    TRY(lookup_name(options, &c, &wanted.name));
    return comm_locally(c, apply, &wanted);
}

hvd_status hvd_state_rescale(double factor, const hvd_options *options)
{
    return run((change){.factor = factor}, options);
}

hvd_status hvd_state_mark(const hvd_options *options)
{
    return run((change){.act = state_mark}, options);
}

hvd_status hvd_state_rollback(const hvd_options *options)
{
    return run((change){.act = state_rollback}, options);
}

hvd_status hvd_state_drop(const hvd_options *options)
{
    return run((change){.act = state_drop}, options);
}
