/* What a program may do to its names between calls, and ask about them. Nothing here communicates.
 *
 * `name` picks one, or with "" all. A name that a call has is refused, and then nothing changes. */
#ifndef STATE_MANAGE_H
#define STATE_MANAGE_H

#include "src/state/names.h"

hvd_status state_check_idle(const names *all, const char *name);

/* A change of units, so it applies to the marks too. */
hvd_status state_rescale(names *all, const char *name, double factor);
/* If memory is short, the names are left without a mark, rather than with an old one. */
hvd_status state_mark(names *all, const char *name);
hvd_status state_rollback(names *all, const char *name);
hvd_status state_drop(names *all, const char *name);
/* Gives one idle name the state of the only name in `from`, or none if that is empty. */
hvd_status state_replace(names *all, const char *name, names *from);
/* Also for names in flight. */
void state_note_failed_import(names *all, const char *name);

uint64_t state_bytes(const names *all, const char *name);
hvd_status state_residual_norm(const names *all, const char *name, const pipeline *pipe,
                               double *norm);

#endif
