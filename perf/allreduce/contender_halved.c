#include "contender.h"

#include "../common/fail.h"

static const char *halved_cannot(const call *wanted)
{
    (void)wanted;
    return NULL;
}

static void halved_run(const contender *self, const call *wanted)
{
    require(hvd_allreduce(wanted->input, wanted->output, wanted->count, wanted->type, wanted->op,
                          &self->options));
}

contender halved_contender(const memory *place, const char *codec, hvd_algorithm algorithm)
{
    return (contender){
        .name = codec ? codec : "Halved",
        .is_halved = true,
        .options = *HVD_OPTIONS(.codec = codec, .algorithm = algorithm, .stream = place->stream),
        .cannot = halved_cannot,
        .run = halved_run};
}

hvd_statistics halved_statistics(void)
{
    hvd_statistics statistics = HVD_STATISTICS_INIT;
    require(hvd_stats(&statistics));
    return statistics;
}
