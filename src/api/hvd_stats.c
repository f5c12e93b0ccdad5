/* hvd.h: the reports. */
#include "src/api/current.h"

hvd_status hvd_stats(hvd_statistics *statistics)
{
    if (!context_default())
        return HVD_ERR_STATE;
    if (!statistics || statistics->size < sizeof *statistics)
        return FAIL(HVD_ERR_ARGUMENT,
                    "hvd_stats needs a struct that starts as HVD_STATISTICS_INIT");
    size_t size = statistics->size;
    *statistics = context_default()->statistics;
    statistics->size = size;
    return HVD_OK;
}
