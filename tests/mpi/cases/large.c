/* Calls too large for a trial's copies and reference. Two ranks. */
#include "tests/mpi/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* A prime, so that a misplaced fragment shows. */
enum { PERIOD = 1000003 };
static const uint64_t scratch_cap = 64 << 20;

static size_t piece_at(size_t at, size_t bytes, size_t period)
{
    return bytes - at < period ? bytes - at : period;
}

static void fill(char *buffer, size_t bytes, const void *pattern, size_t period)
{
    for (size_t at = 0; at < bytes; at += period)
        memory_upload(buffer + at, pattern, piece_at(at, bytes, period));
}

/* The number after `label` in a file, or else `otherwise`. */
static double number_in(const char *path, const char *label, double otherwise)
{
    char text[4096] = "", *end;
    FILE *file = fopen(path, "r");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    const char *found = strstr(text, label);
    if (!found)
        return otherwise;
    double number = strtod(found + strlen(label), &end);
    return end == found + strlen(label) ? otherwise : number;
}

static bool memory_suffices(size_t bytes_each)
{
    double needed = 1.25 * (double)bytes_each * world.size;
    bool enough = number_in("/proc/meminfo", "MemAvailable:", 0) * 1024 >= needed &&
                  number_in("/sys/fs/cgroup/memory.max", "", needed) >= needed &&
                  number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", needed) >= needed;
    return world_sum(!enough) == 0;
}

static uint64_t peak_resident_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss * 1024;
}

/* First in its launch, or an earlier peak would hide this one's. */
CASE(large, scratch_does_not_grow_with_size)
{
    static const char *const layouts[] = {"", "HVD_NODE_MAP=rank"};
    size_t count = scaled(64 << 20);
    float *buffer = memory_alloc(count * sizeof *buffer), pattern[HVD_BLOCK * 64];
    for (size_t i = 0; i < LENGTH(pattern); i++)
        pattern[i] = (float)typical(&(trial){0}, world.rank, i);
    fill((char *)buffer, count * sizeof *buffer, pattern, sizeof pattern);
    uint64_t resident = peak_resident_bytes();

    for (int i = 0; i < 4; i++) {
        start("%s HVD_CODEC=%s", layouts[i / 2], i % 2 ? "q4" : "none");
        CHECK_OK(hvd_allreduce(buffer, buffer, count / 4, HVD_FLOAT32, HVD_AVERAGE, NULL));
        hvd_statistics smaller = library_stats();
        CHECK_OK(hvd_allreduce(buffer, buffer, count, HVD_FLOAT32, HVD_AVERAGE, NULL));
        hvd_statistics larger = library_stats();
        CHECK(larger.scratch_bytes == smaller.scratch_bytes);
        CHECK(larger.device_bytes == smaller.device_bytes);
        CHECK(memory_is_device || larger.scratch_bytes < scratch_cap);
    }
    /* The kernel's word for it, too. */
    CHECK(memory_is_device || peak_resident_bytes() - resident < scratch_cap);
    memory_free(buffer);
}

static void check_byte_sum(char *buffer, size_t count)
{
    unsigned char *mine = host_alloc(PERIOD), *sum = memset(host_alloc(PERIOD), 0, PERIOD);
    for (size_t i = 0; i < PERIOD; i++) {
        mine[i] = (unsigned char)mix(i, (uint64_t)world.rank);
        for (int rank = 0; rank < world.size; rank++)
            sum[i] += (unsigned char)mix(i, (uint64_t)rank);
    }
    fill(buffer, count, mine, PERIOD);
    CHECK_OK(hvd_allreduce(buffer, buffer, count, HVD_UINT8, HVD_SUM, NULL));
    for (size_t at = 0; at < count; at += PERIOD) {
        size_t piece = piece_at(at, count, PERIOD);
        memory_download(mine, buffer + at, piece);
        CHECK_THAT(memcmp(mine, sum, piece) == 0, "wrong from about element %zu", at);
    }
    CHECK(library_stats().raw_bytes == count);
    free(mine);
    free(sum);
}

CASE(large, more_elements_than_an_int_counts)
{
    size_t count = ((size_t)1 << 31) + 5;
    if (!memory_suffices(count)) {
        case_skip("it needs 2.5 GiB of free memory for each rank");
        return;
    }
    START();
    char *buffer = memory_alloc(count);
    check_byte_sum(buffer, count);
    start("HVD_NODE_MAP=rank");
    check_byte_sum(buffer, count);
    memory_free(buffer);
}

/* A rank alone on its node drives every channel. */
CASE(scratch, stays_under_the_cap_on_uneven_nodes)
{
    start("HVD_FRAGMENT=512K HVD_DEPTH=32");
    CHECK(library_stats().scratch_bytes < scratch_cap);
}
