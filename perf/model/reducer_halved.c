/* A named asynchronous call for each tensor, front layers first. */
#include "reducer.h"

#include "../common/fail.h"

#include <stdlib.h>

typedef struct halved {
    reducer base;
    const model *network;
    float *gradients;
    hvd_algorithm algorithm;
    const char *codec;
    hvd_handle handles[MAX_TENSORS];
} halved;

static void hand_over(reducer *base, int index)
{
    halved *self = (halved *)base;
    const tensor *each = &self->network->tensors[index];
    float *values = self->gradients + each->first;
    require(hvd_allreduce_async(values, values, each->count, HVD_FLOAT32, HVD_AVERAGE,
                                HVD_OPTIONS(.name = each->name, .shape = each->shape,
                                            .dimensions = each->dimensions, .codec = self->codec,
                                            .algorithm = self->algorithm,
                                            .priority = self->network->count - index),
                                &self->handles[index]));
}

static bool finish(reducer *base, int index)
{
    halved *self = (halved *)base;
    int done;
    require(hvd_poll(self->handles[index], &done));
    require(hvd_wait(self->handles[index]));
    return !done;
}

static void close_halved(reducer *base)
{
    require(hvd_state_drop(NULL));
    free(base);
}

reducer *halved_reducer(const model *network, float *gradients, hvd_algorithm algorithm,
                        const char *codec)
{
    halved *self = allocate(1, sizeof *self);
    *self = (halved){.base = {hand_over, finish, close_halved},
                     .network = network,
                     .algorithm = algorithm,
                     .codec = codec};
    self->gradients = gradients;
    return &self->base;
}
