/* hvd.h: process sets. */
#include "src/api/internal.h"
#include "src/api/lookup.h"

hvd_status hvd_add_process_set(const int *ranks, int count, hvd_process_set *set)
{
    communicator *all = NULL;
    TRY(lookup_default(&all));
    return comm_add_set(all, ranks, count, set);
}

hvd_status hvd_internal_add_private_set(const int *ranks, int count, hvd_process_set *set)
{
    communicator *all = NULL;
    TRY(lookup_default(&all));
    return comm_add_private_set(all, ranks, count, set);
}

hvd_status hvd_remove_process_set(hvd_process_set set)
{
    communicator *all = NULL;
    TRY(lookup_default(&all));
    return comm_remove_set(all, set);
}

int hvd_process_set_rank(hvd_process_set set)
{
    communicator *c = NULL;
    if (lookup_communicator(HVD_OPTIONS(.process_set = set), &c) != HVD_OK)
        return -1;
    return comm_services(c)->layout->rank;
}

int hvd_process_set_size(hvd_process_set set)
{
    communicator *all = NULL;
    int size = lookup_default(&all) == HVD_OK && set ? comm_set_size(all, set) : hvd_size();
    return size ? size : -1;
}
