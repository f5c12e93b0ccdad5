/* A profiler that is linked statically, or preloaded ahead of Halved, gets the program's sums first
 * and passes them on under their PMPI_ names. They then look like the profiler's own, and stay
 * MPI's. If a process's sums came only in that way, it says so at exit. */
#ifndef DROPIN_UNSEEN_H
#define DROPIN_UNSEEN_H

#include <hvd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum sum_form { SUM_BLOCKING, SUM_NON_BLOCKING, SUM_FORMS } sum_form;

extern atomic_bool unseen_ruled_out[SUM_FORMS];

/* Calls of this form do come to Halved. */
static inline void unseen_rule_out(sum_form form)
{
    if (!atomic_load_explicit(&unseen_ruled_out[form], memory_order_relaxed))
        unseen_ruled_out[form] = true;
}

/* The preload calls this after a PMPI_ call that it left to MPI, with the call's handles, until
 * it returns true. It is for no one else. */
HVD_API bool hvd_internal_note_unseen(sum_form form, uintptr_t datatype, uintptr_t op,
                                      uintptr_t comm);

#endif
