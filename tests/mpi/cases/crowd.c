/* For 49 ranks, the first count for which n * (1.0 / n) is less than 1. */
#include "tests/mpi/trial.h"

CASE(crowd, averages_one_to_one)
{
    static const hvd_type some[] = {HVD_INT32, HVD_INT64, HVD_UINT8, HVD_FLOAT64};
    start("HVD_NODE_MAP=rank");
    for (size_t i = 0; i < LENGTH(some); i++) {
        trial t = {.count = 1,
                   .type = some[i],
                   .op = HVD_AVERAGE,
                   .data = constant,
                   .parameter = 1,
                   .no_rounding = true};
        trial_run(t);
        t.count = 10000;
        t.options.algorithm = HVD_ALGORITHM_AUTO + i;
        trial_run(t);
    }
}
