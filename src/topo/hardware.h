/* What is near a rank's CPUs, from hwloc. Scanning a machine is slow, so it waits for the first
 * question; and if hwloc fails, the answers are only vaguer. Nothing here is collective. */
#ifndef TOPO_HARDWARE_H
#define TOPO_HARDWARE_H

#include "src/topo/cpus.h"

/* Fill the first three fields, and zero the rest. */
typedef struct hardware {
    int rank, ranks; /* among the ranks of this machine */
    cpu_mask *cpus;  /* of each of them */
    bool scanned;
    struct hwloc_topology *machine; /* NULL if the scan failed */
} hardware;

/* For reports. What is not known is 0, or empty. */
typedef struct surroundings {
    int cores;
    char cpus[64], numa[32]; /* lists of OS indexes, as "0-3,8" */
    char nic[32];
} surroundings;

/* Frees what a scan made; `cpus` remains the caller's. */
void hardware_forget(hardware *h);

/* See topology_nearest_gpu. */
int hardware_nearest_gpu(hardware *h, const char *const *bus_ids, int count);

/* See topology_numa_domain. */
int hardware_numa_domain(hardware *h);

/* The CPUs for a thread that works beside the rank's own: the last of its cores if it has several
 * to itself, since programs fill cores from the first, and otherwise all that it has. */
cpu_mask hardware_helper_cpus(hardware *h);

/* `gpu` is the bus id of this rank's GPU, or NULL. It decides between equally near NICs. */
surroundings hardware_surroundings(hardware *h, const char *gpu);

#endif
