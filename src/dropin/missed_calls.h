/* A profiler that is linked statically, or preloaded ahead of Halved, gets the program's sums first
 * and passes them on under their PMPI_ names. They then look like the profiler's own, and go
 * to MPI. If a process's sums came only in that way, it says so at exit. */
#ifndef DROPIN_MISSED_CALLS_H
#define DROPIN_MISSED_CALLS_H

#include "src/dropin/interposer.h"

#include <stdatomic.h>

extern atomic_bool allreduces_intercepted[CALL_FORMS];

/* Records that calls like this do reach Halved, which rules out the warning. */
static inline void note_intercepted_call(call_identity is)
{
    if (is.kind == KIND_ALLREDUCE &&
        !atomic_load_explicit(&allreduces_intercepted[is.form], memory_order_relaxed))
        allreduces_intercepted[is.form] = true;
}

/* After a PMPI_ call that the preload has left to MPI. */
void note_missed_call(call_identity is, const mpi_word *arguments);

#endif
