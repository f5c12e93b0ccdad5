/* Times each codec's kernels beside a plain copy, on the CPU or a GPU. It does not start MPI. */
#include "codec/workspace.h"
#include "common/fail.h"
#include "common/timing.h"
#include "common/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define UNSET SIZE_MAX
/* A sample repeats its kernel over about this many bytes, to be long beside the timer's step. */
#define SAMPLE_BYTES (8 * MIB)

enum { GROUP_VALUES = 61440, MAX_ITERATIONS = 1000 };

typedef struct options {
    list codecs, simds;
    unsigned types;
    size_t large_bytes;
    int iterations, gpus;
    const char *input;
} options;

static bool cpu_has(const char *simd)
{
    static float values[HVD_BLOCK];
    static _Alignas(16) char encoded[sizeof values];
    hvd_coding coding = {.size = sizeof coding, .codec = "bf16", .count = HVD_BLOCK, .simd = simd};
    return hvd_encode(&coding, values, encoded) == HVD_OK;
}

static void settle_simds(options *given)
{
    static const char *const known[] = {"scalar", "avx2", "avx512", "neon"}; /* slowest first */
    const char *best = known[0];
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        best = cpu_has(known[i]) ? known[i] : best;
    if (given->gpus && given->simds.count > 0)
        fail("--simd is for the CPU, and cannot go with -g 1");
    for (int i = 0; i < given->simds.count; i++) {
        if (strcmp(given->simds.items[i], "best") == 0)
            snprintf(given->simds.items[i], ITEM_CAPACITY, "%s", best);
        if (!cpu_has(given->simds.items[i]))
            fail("--simd: %s", hvd_last_error());
    }
    if (given->gpus || given->simds.count > 0)
        return;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (cpu_has(known[i]))
            list_append(&given->simds, known[i]);
}

static void parse_options(int argc, char **argv, options *out)
{
    *out = (options){.types = 1U << HVD_FLOAT32, .large_bytes = UNSET, .iterations = 7};
    const flag flags[] = {
        {0, "codec", "LIST", "codecs (bf16,fp16,q8,q4,q2)", parse_list, &out->codecs, 0, 0},
        {'d', "datatype", "LIST", "float, double, half, bfloat16 or all (float)", parse_types,
         &out->types, 0, 0},
        {0, "simd", "LIST", "scalar, avx2, avx512, neon, best (all that the CPU has)", parse_list,
         &out->simds, 0, 0},
        {'e', "maxbytes", "SIZE", "the large size; 0 leaves it out (64M; 1G on a GPU)", parse_bytes,
         &out->large_bytes, 0, 0},
        {'n', "iters", "N", "timed iterations (7)", parse_int, &out->iterations, 1, MAX_ITERATIONS},
        {'g', "ngpus", "N", "0 for the CPU, 1 for the first visible GPU (0)", parse_int, &out->gpus,
         0, 1},
        {0, "input", "FILE", "raw float32 (generated gradients)", parse_text, &out->input, 0, 0},
        {0},
    };
    parse_flags(argc, argv, "Times the codecs' kernels beside a plain copy.", flags);

    if (out->large_bytes == UNSET)
        out->large_bytes = (out->gpus ? 1024 : 64) * MIB;
    if (out->large_bytes > 0 && out->large_bytes < HVD_BLOCK * sizeof(double))
        fail("--maxbytes must be 0, or at least %zu", HVD_BLOCK * sizeof(double));
    for (int type = 0; type < TYPE_COUNT; type++)
        if (!types[type].is_float)
            out->types &= ~(1U << type);
    if (!out->types)
        fail("--datatype must name a float type: codecs take no other");
    if (out->codecs.count == 0)
        list_append(&out->codecs, "bf16,fp16,q8,q4,q2");
    settle_simds(out);
}

/* The kernels take turns, so that noise hits them alike. The first round only warms up. */
static void measure(const workspace *space, int iterations, double rates[KERNELS])
{
    static double samples[KERNELS][MAX_ITERATIONS];
    size_t repeats = (SAMPLE_BYTES + space->bytes - 1) / space->bytes;
    for (int iteration = -1; iteration < iterations; iteration++) {
        for (kernel which = COPY; which < KERNELS; which++) {
            space->place->start_timer();
            for (size_t i = 0; i < repeats; i++)
                workspace_run(space, which);
            samples[which][iteration < 0 ? 0 : iteration] = space->place->stop_timer();
        }
    }
    for (kernel which = COPY; which < KERNELS; which++)
        rates[which] = (double)(space->bytes * repeats) / median(samples[which], iterations) * 1e-9;
}

static void print_heading(const options *given, const memory *place)
{
    printf("# Halved %s, %s, data: %s\n", HVD_VERSION, place->description,
           given->input ? given->input : "generated");
    printf("# Medians of %d, in GB/s of unencoded values, then as ratios to the copy (%s)\n",
           given->iterations, place->on_gpu ? "device to device" : "memcpy");
    printf("# %-12s  %-8s  %-6s  %10s  %6s  %8s  %7s  %7s  %7s  %7s  %6s  %6s  %6s%s\n", "codec",
           "type", "lanes", "values", "bits", "NMSE", "copy", "encode", "decode", "merge", "encode",
           "decode", "merge", place->on_gpu ? "  bytes against the CPU's" : "");
}

/* Leaves the line open. */
static void print_row(workspace *space, const char *codec, const char *simd, int iterations)
{
    double rates[KERNELS];
    workspace_use(space, codec, simd);
    measure(space, iterations, rates);
    printf("  %-12s  %-8s  %-6s  %10zu  %6.3f  %8.2e", codec, types[space->type].name,
           simd ? simd : "cuda", space->count,
           8.0 * (double)space->encoded_bytes / (double)space->count, workspace_nmse(space));
    printf("  %7.2f  %7.2f  %7.2f  %7.2f", rates[COPY], rates[ENCODE], rates[DECODE], rates[MERGE]);
    printf("  %6.2f  %6.2f  %6.2f", rates[ENCODE] / rates[COPY], rates[DECODE] / rates[COPY],
           rates[MERGE] / rates[COPY]);
}

/* Tells whether the GPU gave the CPU's bytes. */
static bool print_gpu_row(workspace *gpu, workspace *host, const char *codec, int iterations)
{
    print_row(gpu, codec, NULL, iterations);
    workspace_use(host, codec, NULL);
    for (kernel which = ENCODE; which < KERNELS; which++)
        workspace_run(host, which);
    const char *differing = workspace_difference(gpu, host);
    if (differing)
        printf("  DIFFERENT when %s\n", differing);
    else
        printf("  equal\n");
    return !differing;
}

static bool run_size(const options *given, const memory *place, const data *source, size_t count)
{
    bool equal = true;
    workspace host = workspace_open(host_memory(), source, count);
    if (place->on_gpu) {
        workspace gpu = workspace_open(place, source, count);
        for (int i = 0; i < given->codecs.count; i++)
            equal &= print_gpu_row(&gpu, &host, given->codecs.items[i], given->iterations);
        workspace_close(&gpu);
    }
    for (int simd = 0; simd < given->simds.count; simd++) {
        for (int i = 0; i < given->codecs.count; i++) {
            print_row(&host, given->codecs.items[i], given->simds.items[simd], given->iterations);
            printf("\n");
        }
    }
    workspace_close(&host);
    return equal;
}

int main(int argc, char **argv)
{
    static options given;
    parse_options(argc, argv, &given);
    data source = data_open(given.input, 1);
    const memory *place = given.gpus ? gpu_memory(0, false) : host_memory();
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    print_heading(&given, place);

    bool equal = true;
    for (int type = 0; type < TYPE_COUNT; type++) {
        if (!(given.types >> type & 1))
            continue;
        source.type = (hvd_type)type;
        const char *unfit = data_unfit(&source);
        if (unfit)
            fail("%s: %s", types[type].name, unfit);
        size_t large = given.large_bytes / types[type].size / HVD_BLOCK * HVD_BLOCK;
        equal &= run_size(&given, place, &source, GROUP_VALUES);
        if (large > 0)
            equal &= run_size(&given, place, &source, large);
    }
    data_close(&source);
    if (!equal)
        fail("the GPU's bytes differ from the CPU's");
    return EXIT_SUCCESS;
}
