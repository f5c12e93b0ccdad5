/* A node is the ranks that MPI lets share memory. A machine is the nodes that run on one kernel,
 * such as containers: they compete for the same CPUs and GPUs. */
#include "src/topo/topology.h"

#include "src/net/bootstrap.h"
#include "src/topo/hardware.h"
#include "src/topo/node_map.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Not negative, and equal on one running kernel; `otherwise` where the kernel will not say. */
static int kernel_id(int otherwise)
{
    char text[16] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return otherwise;
    bool known = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    return known ? (int)(strtoul(text, NULL, 16) & INT_MAX) : otherwise;
}

typedef struct address {
    int node, machine;
} address;

/* A node's lowest rank names both, for the whole node. */
static hvd_status find_address(net_comm comm, address *mine)
{
    net_comm node;
    TRY(net_split_by_node(comm, &node));
    *mine = (address){comm.rank, kernel_id(comm.rank)};
    hvd_status status = net_broadcast(node, mine, sizeof *mine, 0);
    net_free(&node);
    return status;
}

static hvd_status find_layout(net_comm comm, int node, const char *node_map, layout *out)
{
    int size = comm.size;
    int *nodes = calloc((size_t)size, sizeof *nodes);
    hvd_status status = fail_together(
        comm, nodes ? HVD_OK : FAIL(HVD_ERR_MEMORY, "no memory to list %d ranks", size));
    if (status == HVD_OK)
        status = net_allgather(comm, &node, sizeof node, nodes);
    if (status == HVD_OK)
        status = fail_together(comm, node_map_apply(out, comm.rank, size, nodes, node_map));
    free(nodes);
    return status;
}

static hvd_status make_hardware(net_comm machine, topology *out)
{
    hardware *h = out->hardware = calloc(1, sizeof *h);
    if (!h)
        return FAIL(HVD_ERR_MEMORY, "no memory to describe the machine");
    h->rank = machine.rank;
    h->ranks = machine.size;
    h->cpus = calloc((size_t)h->ranks, sizeof *h->cpus);
    return h->cpus ? HVD_OK : FAIL(HVD_ERR_MEMORY, "no memory to list %d ranks' CPUs", h->ranks);
}

static hvd_status share_cpus(net_comm machine, topology *out)
{
    cpu_mask mine = cpus_of_this_rank(), *all = out->hardware->cpus;
    TRY(net_allgather(machine, &mine, sizeof mine, all));
    out->crowded = cpus_crowded(all, out->hardware->ranks);
    return HVD_OK;
}

/* A machine's ranks are numbered node by node, so that the ranks of a container that sees only
 * some of the GPUs still spread over those. */
static hvd_status find_hardware(net_comm comm, address mine, topology *out)
{
    net_comm machine;
    TRY(net_split(comm, mine.machine, mine.node, &machine));
    hvd_status status = fail_together(comm, make_hardware(machine, out));
    if (status == HVD_OK)
        status = fail_together(comm, share_cpus(machine, out));
    net_free(&machine);
    return status;
}

hvd_status topology_discover(net_comm comm, const char *node_map, topology *out)
{
    *out = (topology){0};
    address mine = {0};
    TRY(find_address(comm, &mine));
    hvd_status status = find_layout(comm, mine.node, node_map, &out->layout);
    if (status == HVD_OK)
        status = find_hardware(comm, mine, out);
    if (status != HVD_OK)
        topology_free(out);
    return status;
}

void topology_free(topology *found)
{
    layout_free(&found->layout);
    if (found->hardware) {
        hardware_forget(found->hardware);
        free(found->hardware->cpus);
        free(found->hardware);
    }
    *found = (topology){0};
}

int topology_threads(const topology *found, int wanted)
{
    const hardware *h = found->hardware;
    return cpus_threads(h->cpus, h->ranks, h->rank, wanted);
}

int topology_nearest_gpu(topology *found, const char *const *bus_ids, int count)
{
    return hardware_nearest_gpu(found->hardware, bus_ids, count);
}

int topology_numa_domain(topology *found)
{
    return hardware_numa_domain(found->hardware);
}
