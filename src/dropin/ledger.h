/* The account of a program's allreduces, which HVD_REPORT, HVD_OBSERVE and HVD_AUDIT ask for and
 * which is written at exit. Each call goes through ledger_passed or ledger_enter, once.
 * All of this is thread-safe, and needs MPI to be running. */
#ifndef DROPIN_LEDGER_H
#define DROPIN_LEDGER_H

#include "src/comm/comm.h"

/* Takes the settings that some communicator's ranks have agreed, so that a report is kept even
 * where the environment did not reach. Until then this process's own environment decides. */
void ledger_adopt(const settings *agreed);

/* For a call that goes to MPI untouched:
 *
 *     double began = ledger_clock();
 *     int code = PMPI_Allreduce(...);
 *     if (began && code == MPI_SUCCESS)
 *         ledger_passed(began, "small", count, datatype);
 *
 * The clock gives 0 if no report is kept. `why` is a few words, in storage that lasts. */
double ledger_clock(void);
void ledger_passed(double began, const char *why, MPI_Count count, MPI_Datatype datatype);

/* A call that Halved can take, in its own terms and as the program made it. */
typedef struct taken_call {
    const void *input; /* `output` where the program said MPI_IN_PLACE */
    void *output;
    size_t count; /* of `type`: twice `mpi_count` for complex numbers */
    hvd_type type;
    hvd_op op;
    const hvd_options *options; /* may be NULL */

    MPI_Count mpi_count;
    MPI_Datatype mpi_type;
    MPI_Op mpi_op;
} taken_call;

/* Counts such a call, once it has succeeded. Only where ledger_clock gave a time. */
struct examination;
void ledger_enter(const communicator *c, const taken_call *taken, const struct examination *e);

#endif
