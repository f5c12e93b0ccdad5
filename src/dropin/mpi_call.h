/* One of the program's collectives, as it made it. */
#ifndef DROPIN_MPI_CALL_H
#define DROPIN_MPI_CALL_H

#include "src/config/settings.h"
#include "src/dropin/interposer.h"

#include <mpi.h>

/* Open MPI 5 has these calls of MPI 4's, though it states an earlier version. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAVE_PERSISTENT_SUMS
#endif

/* What a call sends, or what it receives. It has a piece for each rank, of `count` elements unless
 * there are `counts`. The arrays are of int, or in a large call of MPI_Count and MPI_Aint. */
typedef struct side {
    void *buffer;
    MPI_Count count;
    const void *counts, *offsets;
    MPI_Datatype type;
} side;

typedef struct mpi_call {
    call_identity is;
    side send, recv; /* a sum or a broadcast has its counts and type in `recv` alone */
    MPI_Op op;
    int root;
    MPI_Comm comm;
    MPI_Info info;
    MPI_Request *request;
    const hvd_options *options; /* may be NULL */

    /* choose_by_call fills in the rest. */
    int ranks;     /* not for an allreduce */
    int floats;    /* in an element of `recv`; 0 if it is of another type */
    hvd_type type; /* of those */
    size_t bytes;  /* a sum's input, or the larger side of another call */
} mpi_call;

static inline collective_group group_of(mpi_kind kind)
{
    return kind < KIND_ALLTOALL    ? SUMS
           : kind < KIND_ALLGATHER ? ALLTOALLS
           : kind < KIND_BCAST     ? ALLGATHERS
                                   : BROADCASTS;
}

static inline bool is_sum(const mpi_call *m)
{
    return group_of(m->is.kind) == SUMS;
}

static inline bool is_in_place(const mpi_call *m)
{
    return m->send.buffer == MPI_IN_PLACE;
}

/* Of a rank's piece, in elements. Without `offsets` the pieces follow one another. */
MPI_Count piece_count(const mpi_call *m, const side *s, int rank);
MPI_Count piece_offset(const mpi_call *m, const side *s, int rank);
/* Of all pieces. It is negative if any is. */
MPI_Count side_count(const mpi_call *m, const side *s);

/* As in "MPI_Iallreduce", and as in "allreduce". */
const char *mpi_call_name(call_identity is);
const char *mpi_kind_name(mpi_kind kind);

/* From the arguments of MPI's C function. */
void mpi_call_read(call_identity is, const mpi_word *arguments, mpi_call *out);
/* A copy of a sum that outlasts the program's array of counts, to be freed; or NULL. */
mpi_call *mpi_call_keep(const mpi_call *m);

/* Makes the call in MPI, but on this communicator and with this request. */
int mpi_call_pass(const mpi_call *m, MPI_Comm comm, MPI_Request *handle);

#endif
