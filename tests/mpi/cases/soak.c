/* 100,000 calls of every kind, after which a rank must hold no more memory than early on. */
#include "tests/mpi/tensors.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CALLS = 100000, WARMING = 20000, IN_FLIGHT = 5, MAX_COUNT = 40000 };
/* In bytes. A leak of the smallest block in every tenth call would be over the first. */
enum { HEAP_SLACK = 200 << 10, RESIDENT_SLACK = 2 << 20 };

typedef struct usage {
    long heap, resident;
} usage;

static usage usage_now(void)
{
    char line[128] = "", *resident = line;
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file && fgets(line, sizeof line, file) && strtol(line, &resident, 10) > 0);
    if (file)
        fclose(file);
    struct mallinfo2 heap = mallinfo2();
    return (usage){(long)(heap.uordblks + heap.hblkhd), strtol(resident, NULL, 10) * getpagesize()};
}

static void sum_at_once(uint64_t seed, hvd_process_set set)
{
    tensor tensors[IN_FLIGHT];
    int order[IN_FLIGHT];
    for (int i = 0; i < IN_FLIGHT; i++) {
        tensors[i] = tensor_make(i, 1 + mix(seed, (uint64_t)i) % 300, (hvd_type)i);
        tensors[i].options = (hvd_options){.priority = i % 2, .process_set = set};
    }
    shuffle(order, IN_FLIGHT, mix(seed, (uint64_t)world.rank));
    for (int i = 0; i < IN_FLIGHT; i++)
        tensor_submit(&tensors[order[i]]);
    for (int i = 0; i < IN_FLIGHT; i++) {
        tensor_finish(&tensors[i]);
        tensor_free(&tensors[i]);
    }
}

/* Under a name that is new, and then dropped. */
static void sum_coded(uint64_t seed, void *values, void *room)
{
    static const char *const codecs[] = {"q2",      "bf16",      "lossless",   "topk:0.1",
                                         "dgc:0.1", "qsgd-mn:4", "powersgd:1", "q:nmse=0.01"};
    char name[24];
    snprintf(name, sizeof name, "%lx", (unsigned long)seed);
    const hvd_options *options = HVD_OPTIONS(.codec = codecs[seed % LENGTH(codecs)], .name = name,
                                             .algorithm = (hvd_algorithm)(seed / 8 % ALGORITHMS));
    size_t count = seed / 64 % (seed / 1024 % 50 ? 2000 : MAX_COUNT);
    CHECK_OK(hvd_allreduce(values, room, count, HVD_FLOAT32, HVD_AVERAGE, options));
    CHECK_OK(hvd_state_drop(options));
}

/* Returns how many calls it has made. */
static int make_calls(uint64_t seed, hvd_process_set set, void *values, void *room)
{
    size_t count = (size_t)world.size * (seed / 16 % 100);
    const hvd_room output = {.data = room, .capacity = MAX_COUNT};
    switch (seed % 12) {
    case 0: sum_at_once(seed, seed & 16 ? set : 0); return IN_FLIGHT;
    case 1: CHECK_OK(hvd_barrier(NULL)); break;
    case 2: CHECK_OK(hvd_broadcast(values, room, count, HVD_FLOAT32, 0, NULL)); break;
    case 3: CHECK_OK(hvd_allgather(values, count, HVD_FLOAT32, &output, NULL)); break;
    case 4: CHECK_OK(hvd_alltoall(values, count, HVD_FLOAT32, NULL, &output, NULL)); break;
    case 5: CHECK_OK(hvd_reducescatter(values, room, count, HVD_FLOAT32, HVD_SUM, NULL)); break;
    case 6: CHECK_OK(hvd_allreduce(values, room, count, HVD_FLOAT32, HVD_ADASUM, NULL)); break;
    case 7:
        CHECK_STATUS(
            hvd_allreduce(values, room, count + world_is_last(), HVD_FLOAT32, HVD_SUM, NULL),
            HVD_ERR_MISMATCH);
        break;
    case 8:
        trial_run((trial){.count = count, .type = (hvd_type)(seed / 12 % TYPES), .seed = seed});
        break;
    default: sum_coded(mix(seed, 1), values, room);
    }
    return 1;
}

/* The launch needs two ranks or more. */
CASE(soak, memory_stays_flat)
{
    start("HVD_SELECTIVE=0");
    tensor values = tensor_make(0, MAX_COUNT, HVD_FLOAT32),
           room = tensor_make(1, MAX_COUNT, HVD_FLOAT32);
    int everyone[MAX_RANKS];
    shuffle(everyone, world.size, 1);
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set(everyone, world.size, &set));

    usage early = {0};
    int calls = 0;
    for (uint64_t turn = 0; calls < CALLS; turn++) {
        calls += make_calls(mix(turn, 0), set, values.buffer, room.buffer);
        if (calls >= WARMING && early.heap == 0)
            early = usage_now();
    }
    usage late = usage_now();
    case_note("heap %ld then %ld, resident %ld then %ld", early.heap, late.heap, early.resident,
              late.resident);
    CHECK_THAT(late.heap <= early.heap + HEAP_SLACK, "the heap has grown by %ld",
               late.heap - early.heap);
    CHECK_THAT(late.resident <= early.resident + RESIDENT_SLACK, "resident memory has grown by %ld",
               late.resident - early.resident);
    tensor_free(&values);
    tensor_free(&room);
}
