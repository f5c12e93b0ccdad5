/* Questions for the copy of CUDA's driver that the program has loaded, if it has loaded one. Asking
 * the runtime would start CUDA in a job that never meant to use it. They need no toolkit, so a
 * build without CUDA can still tell a GPU's memory, and refuse it. */
#ifndef DEVICE_DRIVER_H
#define DEVICE_DRIVER_H

#include <stdbool.h>

enum { HOST_MEMORY = -1 };

/* The ordinal of the GPU that holds `pointer`, or HOST_MEMORY. */
int device_of(const void *pointer);
/* False only if all memory is the host's. */
bool device_may_be_in_use(void);

/* This thread's current context, or NULL. */
void *driver_context(void);
void driver_set_context(void *context);

#endif
