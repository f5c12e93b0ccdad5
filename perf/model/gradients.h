/* The values that are averaged. They are filled once for a run of steps, which leaves an exact
 * average as it is and keeps a lossy one from growing with the rank count. */
#ifndef PERF_GRADIENTS_H
#define PERF_GRADIENTS_H

#include <stdbool.h>
#include <stddef.h>

void gradients_fill(float *gradients, size_t count);

/* Collective. Why the gradients are not the average that so many steps should leave, or NULL. */
const char *gradients_fault(const float *gradients, size_t count, int steps, bool exact);

#endif
