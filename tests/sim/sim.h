/* A simulated GPU, on which the library's device code runs unchanged. It is stricter than a real
 * one: what CUDA, NCCL or MPI leave undefined gives garbage here, or ends the process with a line
 * that starts "sim:". This header is what a test may ask of it. From the environment it takes
 *
 *     SIM_GPUS=n        how many GPUs the machine has (4); with 1, all ranks share it
 *     SIM_CUDA_AWARE=1  MPI takes device pointers, in the sends and receives of the library
 *     SIM_SLOW=route    "mpi" makes those slow, and "staging" the copies to and from pinned memory
 *     SIM_PEERS=state   "none": GPUs cannot map one another's memory; "broken": it loses the data
 *     SIM_NO_NCCL=1     NCCL is not installed
 *     SIM_SEED=n        picks the streams' delays and the warps' order
 *     SIM_DROP=call     cudaEventQuery, cudaStreamQuery or cudaStreamWaitEvent does not wait */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include <stdbool.h>

#pragma GCC visibility push(default)

/* A point is where a failure can be injected: a CUDA or NCCL function, by its name, or work that
 * fails after its call has returned ("running kernel", "running copy", "running collective"). */
typedef struct sim_point {
    const char *name;
    int passes;
} sim_point;

/* A point that is only counted: a non-blocking NCCL communicator starts a thread for each group. */
#define SIM_GROUP_THREAD "starting a group's thread"
/* One that can only be held: a blocking one waits in its first collective of each kind. */
#define SIM_CONNECTING "connecting NCCL"

/* In the error texts of CUDA and NCCL for any injected failure. */
#define SIM_INJECTED "injected failure"

/* Forgets all passes, then fails the `nth` pass, from 1, through `point`, which may be NULL. */
void sim_inject(const char *point, int nth);
bool sim_injected(void);
/* Stops injecting and counting. */
void sim_disarm(void);
/* The points passed in between, in turn; the name is NULL after the last. */
sim_point sim_point_at(int index);
/* How often this one was. */
int sim_passes(const char *point);
/* Makes calls of the CUDA function `point` wait, until another point or NULL is given. */
void sim_hold(const char *point);
bool sim_is_holding(void);
/* Drops all queued work, registered memory and every error, as a new process would. */
void sim_recover(void);

#pragma GCC visibility pop

#endif
