/* Makes the ranks' settings one. A launcher often forwards the environment to only some nodes, so
 * the lowest rank that states a shared setting tells all the others. */
#include "src/config/unknown.h"
#include "src/config/values.h"
#include "src/net/bootstrap.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A pair of ints, so that NET_INT_PAIR_MIN finds the lowest rank and brings its length along. */
typedef struct offer {
    int rank, bytes;
} offer;

static hvd_status share(net_comm comm, int row, offer best, settings *mine)
{
    char *text =
        best.rank == comm.rank ? strdup(mine->values[row].typed) : malloc((size_t)best.bytes);
    hvd_status status = fail_together(
        comm, text ? HVD_OK : FAIL(HVD_ERR_MEMORY, "no memory for %s", setting_table[row].name));
    if (status == HVD_OK)
        status = net_broadcast(comm, text, (size_t)best.bytes, best.rank);
    if (status == HVD_OK)
        status = fail_together(comm, settings_adopt(mine, row, text, best.rank));
    free(text);
    return status;
}

static hvd_status share_all(net_comm comm, bool borrowed, settings *out)
{
    offer offers[SETTINGS];
    for (int row = 0; row < SETTINGS; row++) {
        const setting_value *value = &out->values[row];
        bool offered =
            setting_table[row].shared && value->rank != BY_DEFAULT && value->borrowed == borrowed;
        offers[row] = (offer){offered ? comm.rank : INT_MAX, (int)strlen(value->typed) + 1};
    }
    TRY(net_allreduce(comm, offers, SETTINGS, NET_INT_PAIR_MIN));
    for (int row = 0; row < SETTINGS; row++)
        if (offers[row].rank != INT_MAX)
            TRY(share(comm, row, offers[row], out));
    return HVD_OK;
}

/* Horovod's variables come second, so that an HVD_ one on any rank wins over them on all. */
static hvd_status load(net_comm comm, settings *out)
{
    TRY(settings_warn_of_unknown(comm));
    TRY(fail_together(comm, settings_read(comm.rank, out)));
    TRY(share_all(comm, false, out));
    TRY(fail_together(comm, settings_borrow(comm.rank, out)));
    return share_all(comm, true, out);
}

hvd_status settings_load(net_comm comm, settings *out)
{
    *out = (settings){0};
    hvd_status status = load(comm, out);
    if (status != HVD_OK)
        settings_free(out);
    return status;
}
