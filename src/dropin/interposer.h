/* What libhvd does for the preload, which stands in front of MPI's functions. The preload does
 * without mpi.h, whose handles may not be the program's, and so passes arguments on as words. */
#ifndef DROPIN_INTERPOSER_H
#define DROPIN_INTERPOSER_H

#include <hvd.h>
#include <stdbool.h>
#include <stdint.h>

/* A pointer, an integer or a handle, as it arrived in a register or a stack slot. */
typedef uintptr_t mpi_word;

static inline void *word_as_pointer(mpi_word w)
{
    return (void *)w; // NOLINT(performance-no-int-to-ptr): it was one
}

/* The collectives that Halved may take. The sums come first; the others only move data. */
typedef enum mpi_kind {
    KIND_ALLREDUCE,
    KIND_REDUCE,
    KIND_REDUCE_SCATTER,
    KIND_REDUCE_SCATTER_BLOCK,
    KIND_ALLTOALL,
    KIND_ALLTOALLV,
    KIND_ALLGATHER,
    KIND_ALLGATHERV,
    KIND_BCAST,
    MPI_KINDS
} mpi_kind;

typedef enum call_form { FORM_BLOCKING, FORM_NON_BLOCKING, FORM_PERSISTENT, CALL_FORMS } call_form;

typedef struct call_identity {
    mpi_kind kind;
    call_form form;
    bool large; /* one of MPI 4's _c functions */
} call_identity;

/* MPI_Request_free awaits its request no more, and a test awaits none. */
typedef enum wait_kind { AWAITS_NO_MORE, AWAITS_NONE, AWAITS_ANY, AWAITS_ALL } wait_kind;

typedef struct waiting {
    wait_kind which;
    int count;
    void *requests;

    /* These start zeroed, and are libhvd's. */
    bool has_deferred, has_watched;
    int code;
    double began;
} waiting;

typedef struct interposer {
    /* After MPI_Init has succeeded. Gives an MPI error code. */
    int (*prepare_world)(void);

    /* These go around every call. The second is needed only if the first has not returned 0. */
    double (*enter)(bool may_wait);
    void (*leave)(const char *name, double began);

    /* Makes one of the program's collectives, in Halved or in MPI. */
    int (*take)(call_identity is, const mpi_word *arguments);
    /* Hears of a collective that came by its PMPI_ name alone, and went to MPI. */
    void (*note_missed)(call_identity is, const mpi_word *arguments);

    /* These go around a wait or a test. The second returns the code for the program. */
    void (*before_waiting)(waiting *w);
    int (*after_waiting)(waiting *w, int code);
    /* Starts persistent requests, or returns false if that is left to MPI. */
    bool (*start)(int count, void *requests, int *code);
    void (*idup_started)(const void *request);
} interposer;

HVD_API extern const interposer hvd_internal_interposer;

#endif
