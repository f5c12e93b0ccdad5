/* A profiler that is linked statically, or preloaded ahead of Halved, gets the program's sums first
 * and passes them on under their PMPI_ names. They then look like the profiler's own, and go
 * to MPI. If a process's sums came only in that way, it says so at exit. */
#ifndef DROPIN_MISSED_CALLS_H
#define DROPIN_MISSED_CALLS_H

#include <hvd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum sum_form { SUM_BLOCKING, SUM_NON_BLOCKING, SUM_FORMS } sum_form;

extern atomic_bool calls_intercepted[SUM_FORMS];

/* Records that calls of this form do reach Halved, which rules out the warning. */
static inline void note_intercepted_call(sum_form form)
{
    if (!atomic_load_explicit(&calls_intercepted[form], memory_order_relaxed))
        calls_intercepted[form] = true;
}

/* The preload calls this after a PMPI_ call that it left to MPI, with the call's handles, until
 * it returns true. */
HVD_API bool hvd_internal_note_missed_call(sum_form form, uintptr_t datatype, uintptr_t op,
                                           uintptr_t comm);

#endif
