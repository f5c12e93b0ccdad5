/* HVD_OBSERVE: the program gets MPI's result, and each codec is tried on the side. */
#ifndef DROPIN_OBSERVE_H
#define DROPIN_OBSERVE_H

#include "src/dropin/measure.h"

/* Collective. `out` starts zeroed. */
hvd_status observe(communicator *c, const flat_call *f, call_record *out);

#endif
