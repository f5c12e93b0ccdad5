/* An allreduce that Halved can take, in Halved's terms and as the program made it. */
#ifndef DROPIN_SUM_CALL_H
#define DROPIN_SUM_CALL_H

#include "src/comm/comm.h"

#include <mpi.h>

typedef struct sum_call {
    const void *input; /* `output` where the program said MPI_IN_PLACE */
    void *output;
    size_t count; /* of `type`, so twice `mpi_count` for complex numbers */
    hvd_type type;
    hvd_op op;
    const hvd_options *options; /* may be NULL */

    MPI_Count mpi_count;
    MPI_Datatype mpi_type;
    MPI_Op mpi_op;
} sum_call;

static inline size_t sum_bytes(const sum_call *sum)
{
    return sum->count * element_size(sum->type);
}

#endif
