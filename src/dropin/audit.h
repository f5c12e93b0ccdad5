/* HVD_AUDIT: the program gets the coded result, and now and then it is checked against MPI's. */
#ifndef DROPIN_AUDIT_H
#define DROPIN_AUDIT_H

#include "src/dropin/measure.h"

/* Whether this call will be the Nth of its communicator to use a codec. The same on all ranks. */
bool audit_is_due(communicator *c, uint64_t coded_calls, const flat_call *f);

/* Collective. `out` starts zeroed. */
hvd_status audit(communicator *c, const flat_call *f, call_record *out);

#endif
