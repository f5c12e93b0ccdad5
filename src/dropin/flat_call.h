/* A call in Halved's terms, in which the input and the output are each one run of floats. Where the
 * program's buffers are not, scratch stands in for them. */
#ifndef DROPIN_FLAT_CALL_H
#define DROPIN_FLAT_CALL_H

#include "src/comm/comm.h"
#include "src/dropin/mpi_call.h"

typedef struct flat_call {
    const mpi_call *made;
    int rank;
    const void *input;
    void *output;
    size_t count, output_count;
    size_t *splits; /* how much of the input is for each rank, or NULL */
    const hvd_options *options;
    void *input_scratch, *output_scratch;
} flat_call;

/* What keeps this rank from making a call in Halved. An allreduce has none. */
typedef enum obstacle {
    NO_OBSTACLE,
    NO_MEMORY,
    READ_ONLY,
    ON_DEVICE,
    BAD_BUFFER,
    OTHER_TYPE,
    OBSTACLES
} obstacle;

const char *obstacle_text(obstacle met);

/* It copies nothing yet. Call flat_close whatever it returns. */
obstacle flat_open(const mpi_call *m, int rank, flat_call *out);
void flat_close(flat_call *f);

/* These copy between the program's buffers and scratch, if there is any: the input in, the output
 * out, and the output in, once MPI has made the program's call. */
void flat_pack(const flat_call *f);
void flat_deliver(const flat_call *f);
void flat_collect(const flat_call *f);

/* The size by which the library plans it, in floats. For an alltoall, take the largest of any rank.
 */
size_t flat_planned_count(const flat_call *f);
/* False where the program gets nothing, as on all ranks of a reduce but its root. */
bool flat_has_result(const flat_call *f);
/* Runs it with the other ranks. */
hvd_status flat_run(communicator *c, const flat_call *f);

static inline size_t flat_bytes(const flat_call *f, size_t count)
{
    return count * element_size(f->made->type);
}

#endif
