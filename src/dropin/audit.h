/* HVD_AUDIT: the program gets the coded result, and now and then it is checked against MPI's. */
#ifndef DROPIN_AUDIT_H
#define DROPIN_AUDIT_H

#include "src/dropin/ledger_measure.h"

/* Whether this call will be the Nth of its communicator to use a codec. The same on all ranks. */
bool audit_is_due(communicator *c, const taken_call *taken);

/* Collective. `out` starts zeroed. */
hvd_status audit(communicator *c, const taken_call *taken, examination *out);

#endif
