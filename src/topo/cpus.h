/* The CPUs that a rank may run on. They go by OS index, which containers on one machine agree on,
 * and are read from the kernel, so that hvd_init need not wait for hwloc. */
#ifndef TOPO_CPUS_H
#define TOPO_CPUS_H

#include <sched.h>
#include <stdbool.h>

enum { MAX_CPUS = 4096 };

typedef struct cpu_mask {
    cpu_set_t bits[MAX_CPUS / CPU_SETSIZE];
} cpu_mask;

/* The calling thread's; every CPU if the kernel will not say. */
cpu_mask cpus_of_this_rank(void);

static inline bool cpus_have(const cpu_mask *mask, int cpu)
{
    return CPU_ISSET_S(cpu, sizeof mask->bits, mask->bits);
}

static inline void cpus_add(cpu_mask *mask, int cpu)
{
    CPU_SET_S(cpu, sizeof mask->bits, mask->bits);
}

/* Whether some of a machine's ranks have to take turns on a CPU. */
bool cpus_crowded(const cpu_mask *masks, int ranks);

/* `wanted` threads for `rank`, as far as its mask has CPUs. For 0 they are divided among all ranks
 * that may run on any of them. At least 1. */
int cpus_threads(const cpu_mask *masks, int ranks, int rank, int wanted);

#endif
