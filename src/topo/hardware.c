#include "src/topo/hardware.h"

#include <hwloc.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Scanning ------------------------------------------------------------------------------ */

/* Linux's own files have all that is needed. Of the other sources, "x86" moves the calling thread
 * from CPU to CPU, "pci" is slow, and the rest start GPU leaders or call X servers. */
static void leave_out_intrusive_sources(hwloc_topology_t machine)
{
    static const char *const names[] = {"x86",  "pci",    "cuda",      "nvml",
                                        "rsmi", "opencl", "levelzero", "gl"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, names[i]);
}

static hwloc_topology_t scan(void)
{
    /* Other ranks may run on CPUs that this one's control group forbids. */
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020500
    flags |= HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
#endif
    hwloc_topology_t machine = NULL;
    if (hwloc_topology_init(&machine) != 0)
        return NULL;
    leave_out_intrusive_sources(machine);
    if (hwloc_topology_set_flags(machine, flags) == 0 &&
        hwloc_topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) == 0 &&
        hwloc_topology_load(machine) == 0)
        return machine;
    hwloc_topology_destroy(machine);
    return NULL;
}

/* hwloc prints a banner about faulty firmware, and only its environment can tell it not to. */
static hwloc_topology_t machine_of(hardware *h)
{
    if (!h->scanned) {
        bool hushed = !getenv("HWLOC_HIDE_ERRORS") && setenv("HWLOC_HIDE_ERRORS", "2", 0) == 0;
        h->machine = scan();
        h->scanned = true;
        if (hushed)
            unsetenv("HWLOC_HIDE_ERRORS");
    }
    return h->machine;
}

void hardware_forget(hardware *h)
{
    if (h->machine)
        hwloc_topology_destroy(h->machine);
    h->machine = NULL;
    h->scanned = false;
}

/* ---- Distances ----------------------------------------------------------------------------- */

/* NULL if memory is short. */
static hwloc_bitmap_t as_bitmap(const cpu_mask *mask)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    for (int cpu = 0; bitmap && cpu < MAX_CPUS; cpu++) {
        if (cpus_have(mask, cpu) && hwloc_bitmap_set(bitmap, (unsigned)cpu) != 0) {
            hwloc_bitmap_free(bitmap);
            return NULL;
        }
    }
    return bitmap;
}

/* The size, in CPUs, of the smallest piece of the machine that holds both. */
static int distance(hwloc_obj_t device, hwloc_const_bitmap_t cpus)
{
    hwloc_obj_t piece = device;
    while (piece->parent && !(piece->cpuset && hwloc_bitmap_isincluded(cpus, piece->cpuset)))
        piece = piece->parent;
    return hwloc_bitmap_weight(piece->cpuset);
}

/* The links from `device` up to where its path meets that of `other`. */
static int links_towards(hwloc_obj_t device, hwloc_obj_t other)
{
    int links = 0;
    for (; device; device = device->parent, links++)
        for (hwloc_obj_t above = other; above; above = above->parent)
            if (above == device)
                return links;
    return links;
}

/* Several may serve the same CPUs, as plain and fast memory do; then the smallest, or the first. */
int hardware_numa_domain(hardware *h)
{
    hwloc_bitmap_t cpus = as_bitmap(&h->cpus[h->rank]);
    hwloc_topology_t machine = cpus ? machine_of(h) : NULL;
    hwloc_obj_t best = NULL;
    for (hwloc_obj_t numa = NULL;
         machine && (numa = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, numa));)
        if (hwloc_bitmap_isincluded(cpus, numa->cpuset) &&
            (!best || hwloc_bitmap_weight(numa->cpuset) < hwloc_bitmap_weight(best->cpuset)))
            best = numa;
    hwloc_bitmap_free(cpus);
    return best ? (int)best->os_index : -1;
}

/* ---- GPUs ---------------------------------------------------------------------------------- */

enum { SERVED = INT_MAX };

/* Fills a row of `count` distances per rank. False if any cannot be told. */
static bool measure_gpus(hardware *h, const char *const *bus_ids, int count, int *distances)
{
    bool known = machine_of(h) != NULL;
    for (int rank = 0; known && rank < h->ranks; rank++) {
        hwloc_bitmap_t cpus = as_bitmap(&h->cpus[rank]);
        for (int gpu = 0; known && gpu < count; gpu++) {
            hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(h->machine, bus_ids[gpu]);
            known = cpus && device;
            if (known)
                distances[rank * count + gpu] = distance(device, cpus);
        }
        hwloc_bitmap_free(cpus);
    }
    return known;
}

/* Deals the GPUs out in rounds, each GPU once in a round and the closest pairs first. Every rank
 * of the machine deals alike, which is why they need not talk. */
static int deal_gpus(const hardware *h, int count, int *distances, int *users)
{
    for (int dealt = 0;; dealt++) {
        int best = -1;
        for (int pair = 0; pair < h->ranks * count; pair++)
            if (users[pair % count] == dealt / count &&
                (best < 0 || distances[pair] < distances[best]))
                best = pair;
        int rank = best / count, gpu = best % count;
        if (rank == h->rank)
            return gpu;
        users[gpu]++;
        for (int other = 0; other < count; other++)
            distances[rank * count + other] = SERVED;
    }
}

int hardware_nearest_gpu(hardware *h, const char *const *bus_ids, int count)
{
    if (count <= 1)
        return count == 1 ? 0 : -1;
    int *distances = calloc((size_t)h->ranks * (size_t)count, sizeof *distances);
    int *users = calloc((size_t)count, sizeof *users);
    int gpu = h->rank % count;
    if (distances && users && measure_gpus(h, bus_ids, count, distances))
        gpu = deal_gpus(h, count, distances, users);
    free(distances);
    free(users);
    return gpu;
}

/* ---- Reports ------------------------------------------------------------------------------- */

/* Nearest to the CPUs; then RDMA before plain Ethernet; then nearest to the GPU, if any. */
static const char *nearest_nic(hwloc_topology_t machine, hwloc_const_bitmap_t cpus, hwloc_obj_t gpu)
{
    const char *name = "";
    long long least = LLONG_MAX;
    for (hwloc_obj_t nic = NULL; (nic = hwloc_get_next_osdev(machine, nic));) {
        bool plain = nic->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK;
        if (!nic->name || !(plain || nic->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS))
            continue;
        long long cost = (2LL * distance(nic, cpus) + plain) * INT_MAX + links_towards(gpu, nic);
        if (cost < least) {
            least = cost;
            name = nic->name;
        }
    }
    return name;
}

static void write_list(char *text, size_t size, hwloc_const_bitmap_t list)
{
    if (hwloc_bitmap_list_snprintf(text, size, list) >= (int)size)
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}

surroundings hardware_surroundings(hardware *h, const char *gpu)
{
    surroundings found = {0};
    hwloc_bitmap_t cpus = as_bitmap(&h->cpus[h->rank]), numa = hwloc_bitmap_alloc();
    hwloc_topology_t machine = machine_of(h);
    if (cpus)
        write_list(found.cpus, sizeof found.cpus, cpus);
    if (cpus && numa && machine && hwloc_cpuset_to_nodeset(machine, cpus, numa) == 0) {
        write_list(found.numa, sizeof found.numa, numa);
        for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_covering_cpuset_by_type(
                                           machine, cpus, HWLOC_OBJ_CORE, core));)
            found.cores++;
        hwloc_obj_t device = gpu ? hwloc_get_pcidev_by_busidstring(machine, gpu) : NULL;
        snprintf(found.nic, sizeof found.nic, "%s", nearest_nic(machine, cpus, device));
    }
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(numa);
    return found;
}

/* ---- Threads ------------------------------------------------------------------------------- */

static bool shares_cpus(const hardware *h)
{
    for (int other = 0; other < h->ranks; other++) {
        cpu_mask both;
        CPU_AND_S(sizeof both.bits, both.bits, h->cpus[h->rank].bits, h->cpus[other].bits);
        if (other != h->rank && CPU_COUNT_S(sizeof both.bits, both.bits) > 0)
            return true;
    }
    return false;
}

cpu_mask hardware_helper_cpus(hardware *h)
{
    cpu_mask own = h->cpus[h->rank];
    if (CPU_COUNT_S(sizeof own.bits, own.bits) == 1 || shares_cpus(h) || !machine_of(h))
        return own;
    cpu_mask last = own;
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_type(h->machine, HWLOC_OBJ_CORE, core));) {
        cpu_mask ours = {0};
        for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0 && cpu < MAX_CPUS;)
            if (cpus_have(&own, cpu))
                cpus_add(&ours, cpu);
        if (CPU_COUNT_S(sizeof ours.bits, ours.bits) > 0)
            last = ours;
    }
    return last;
}
