/* hvd.h: checkpoints of all ranks' codec state. */
#include "src/api/hvd_state.h"
#include "src/state/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct file_request {
    const char *path;
    bool loads, any_layout;
} file_request;

static hvd_status save_or_load(communicator *c, void *argument)
{
    const file_request *r = argument;
    char what[240];
    snprintf(what, sizeof what, "the checkpoint %.200s", r->path);
    waiter w = comm_waiter(c, what);
    archive a;
    hvd_status status = waiter_fail_together(&w, state_open_archive(&a, c, NULL));
    if (status == HVD_OK)
        status = r->loads ? checkpoint_load(&w, &a, r->path, r->any_layout)
                          : checkpoint_save(&w, &a, r->path);
    if (!status_is_final(status)) /* after which MPI may still hold its buffers */
        state_close_archive(&a);
    return status;
}

/* The ranks must agree on the path, because a program that gives each rank its own expects a file
 * from each. */
static hvd_status run(const char *function, file_request r)
{
    communicator *c = NULL;
    TRY(lookup_default(&c));
    char *what = NULL;
    hvd_status refused = HVD_OK;
    if (!r.path || !*r.path)
        refused = REFUSE("%s needs a path, on every rank", function);
    else if (asprintf(&what, "%s(%s)", function, r.path) < 0)
        refused = FAIL(HVD_ERR_MEMORY, "out of memory");
    hvd_status status =
        comm_together(c, refused == HVD_OK ? what : function, refused, save_or_load, &r);
    if (refused == HVD_OK)
        free(what);
    return status;
}

hvd_status hvd_state_save(const char *path)
{
    return run(__func__, (file_request){.path = path});
}

hvd_status hvd_state_load(const char *path)
{
    return run(__func__, (file_request){.path = path, .loads = true});
}

hvd_status hvd_state_load_any_layout(const char *path)
{
    return run(__func__, (file_request){.path = path, .loads = true, .any_layout = true});
}
