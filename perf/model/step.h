/* A training step, with sleep in place of the accelerator. */
#ifndef PERF_STEP_H
#define PERF_STEP_H

#include "reducer.h"

/* Plays a backward pass and the next forward pass, which together compute for `compute` seconds,
 * and gives the seconds that they took. Nothing is in flight before or after, so steps are alike
 * from the first. */
double play_step(const model *network, reducer *averager, double compute, bool wait_for_all);

#endif
