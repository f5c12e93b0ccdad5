/* What averages a model's gradients in place while the step goes on. Tensors go by their index, and
 * are handed over from the last to the first. All are finished before the next round of them. */
#ifndef PERF_REDUCER_H
#define PERF_REDUCER_H

#include "model.h"

#include <hvd.h>
#include <stdbool.h>

typedef struct reducer {
    void (*hand_over)(struct reducer *self, int index);
    bool (*finish)(struct reducer *self, int index); /* gives whether it had to wait */
    void (*close)(struct reducer *self);
} reducer;

/* Opening and closing are collective. */
reducer *halved_reducer(const model *network, float *gradients, hvd_algorithm algorithm,
                        const char *codec);
reducer *mpi_reducer(const model *network, float *gradients, size_t bucket_bytes);

#endif
