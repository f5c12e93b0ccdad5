#include "src/topo/cpus.h"

#include <unistd.h>

enum { MASK_BYTES = sizeof(cpu_mask) };

cpu_mask cpus_of_this_rank(void)
{
    cpu_mask mine = {0};
    if (sched_getaffinity(0, MASK_BYTES, mine.bits) != 0)
        for (int cpu = (int)sysconf(_SC_NPROCESSORS_ONLN); cpu-- > 0;)
            cpus_add(&mine, cpu);
    return mine;
}

/* Whether more ranks are confined to `room` than it has CPUs. */
static bool overfull(const cpu_mask *room, const cpu_mask *masks, int ranks)
{
    int confined = 0;
    for (int rank = 0; rank < ranks; rank++) {
        cpu_mask both;
        CPU_OR_S(MASK_BYTES, both.bits, room->bits, masks[rank].bits);
        confined += CPU_EQUAL_S(MASK_BYTES, both.bits, room->bits);
    }
    return confined > CPU_COUNT_S(MASK_BYTES, room->bits);
}

bool cpus_crowded(const cpu_mask *masks, int ranks)
{
    cpu_mask all = {0};
    for (int rank = 0; rank < ranks; rank++) {
        if (overfull(&masks[rank], masks, ranks))
            return true;
        CPU_OR_S(MASK_BYTES, all.bits, all.bits, masks[rank].bits);
    }
    return overfull(&all, masks, ranks);
}

int cpus_threads(const cpu_mask *masks, int ranks, int rank, int wanted)
{
    int own = CPU_COUNT_S(MASK_BYTES, masks[rank].bits);
    int sharers = 1;
    for (int other = 0; other < ranks; other++) {
        cpu_mask both;
        CPU_AND_S(MASK_BYTES, both.bits, masks[rank].bits, masks[other].bits);
        sharers += other != rank && CPU_COUNT_S(MASK_BYTES, both.bits) > 0;
    }
    int threads = wanted == 0 ? own / sharers : wanted < own ? wanted : own;
    return threads > 1 ? threads : 1;
}
