/* Many named sums in flight at once, as a training step has them. */
#ifndef TESTS_MPI_TENSORS_H
#define TESTS_MPI_TENSORS_H

#include "tests/mpi/trial.h"

/* Its values are small integers, so that an exact sum is the same in any order. */
typedef struct tensor {
    char name[24];
    size_t count;
    hvd_type type;
    hvd_options options; /* without its size and name */
    uint64_t seed;
    void *buffer; /* summed in place */
    hvd_handle handle;
} tensor;

/* Named after `number`, and filled. */
tensor tensor_make(int number, size_t count, hvd_type type);
void tensor_fill(tensor *t, uint64_t seed);
void tensor_free(tensor *t);

hvd_options tensor_options(const tensor *t);
void tensor_submit(tensor *t);
/* As a blocking call. */
hvd_status tensor_reduce(tensor *t, hvd_op op);

/* Checks that it holds the sum over the ranks whose bits are set. */
#define EVERY_RANK UINT64_MAX
void tensor_check(const tensor *t, uint64_t ranks);
/* Waits for it, and checks it. */
void tensor_finish(tensor *t);
uint64_t tensor_digest(const tensor *t);
hvd_statistics tensor_stats(const tensor *t);

/* 0 .. count - 1, in an order that follows from the seed. */
void shuffle(int *order, int count, uint64_t seed);
/* Mostly none, and now and then up to a millisecond. */
void pause_at_random(uint64_t seed);

#endif
