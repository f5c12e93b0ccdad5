/* MPI waits by spinning, which takes half of a core from a worker that shares it, and mpirun often
 * binds a rank to one core. So the preload yields the core before each wait or test call. */
#ifndef DROPIN_YIELD_H
#define DROPIN_YIELD_H

#include "src/dropin/interposer.h"

/* Does nothing unless a worker has a sum to make. Then it yields once, and goes on yielding for as
 * long as the wait could not return without that sum. */
void yield_to_workers(const waiting *w);

#endif
