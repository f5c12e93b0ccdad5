/* NCCL's kernels wait on the GPU for other ranks. So two of its communicators, or one and a
 * CUDA-aware MPI, deadlock unless they take their turns in one order on all ranks. */
#ifndef DEVICE_TURNS_H
#define DEVICE_TURNS_H

#include <stdbool.h>

/* Loads NCCL, as dlopen does. */
void *nccl_open(void);

/* Asks to be the only user of either in this process. It is refused if another communicator is, or
 * if the program has loaded NCCL for itself. */
bool turns_claim(void);
void turns_release(void);

#endif
