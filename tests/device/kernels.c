/* A GPU's codec kernels give the same bytes as the CPU's. */
#include "tests/device/gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const codecs[] = {"q1",
                                     "q2",
                                     "q2.5",
                                     "q3",
                                     "q4",
                                     "q5",
                                     "q6",
                                     "q7",
                                     "q8",
                                     "q-trellis:2",
                                     "q-trellis:6.5",
                                     "bf16",
                                     "fp16",
                                     "onebit",
                                     "tbq:0.25",
                                     "terngrad",
                                     "terngrad:2",
                                     "minmax:1",
                                     "minmax:6,stochastic=1",
                                     "minmax:13",
                                     "dithering:5",
                                     "dithering:1000,norm=l2",
                                     "dithering:9,levels=natural",
                                     "randomk:0.001",
                                     "randomk:0.3"};

typedef enum pattern {
    GRADIENTS,
    ZEROS,
    CONSTANT,
    OFFSET,
    SPARSE,
    LARGEST,
    SUBNORMAL,
    NON_FINITE,
    ANY_BITS,
    PATTERNS
} pattern;

static const char *const pattern_names[PATTERNS] = {"gradients", "zeros",      "constant",
                                                    "offset",    "sparse",     "largest",
                                                    "subnormal", "non-finite", "any bits"};

static long double value_in(pattern kind, hvd_type type, int rank, size_t index)
{
    long double x = typical(&(trial){.type = type}, rank, index);
    static const long double non_finite[] = {INFINITY, -INFINITY, NAN, -NAN};
    switch (kind) {
    case ZEROS: return index % 3 ? 0.0 : -0.0;
    case CONSTANT: return 0.75;
    case OFFSET: return index % 211 ? 50 + x : 0;
    case SPARSE: return index % 301 == 7 ? x : 0;
    case LARGEST: return types[type].largest * (index % 5 ? x / 2 : 1);
    case SUBNORMAL: return types[type].tiniest * x * 300;
    case NON_FINITE: return index % 333 == 9 ? non_finite[(index / 333 + (size_t)rank) % 4] : x;
    default: return x;
    }
}

enum { FIRST, SECOND, WORK, ENCODED, MERGED, DECODED, BUFFERS };

static void fill(char *values, const hvd_coding *coding, pattern kind, int rank)
{
    size_t size = types[coding->type].size;
    for (size_t i = 0; i < coding->count; i++) {
        uint64_t bits = mix((uint64_t)rank, i);
        if (kind == ANY_BITS)
            memcpy(values + i * size, &bits, size);
        else
            value_store(coding->type, values, i, value_in(kind, coding->type, rank, i));
    }
}

static void run_stages(const hvd_coding *coding, char *buffers, size_t stride)
{
    char *at[BUFFERS];
    for (size_t i = 0; i < BUFFERS; i++)
        at[i] = buffers + i * stride;
    CHECK_OK(hvd_encode(coding, at[FIRST], at[ENCODED]));
    CHECK_OK(hvd_merge(coding, at[ENCODED], at[SECOND], at[WORK], at[MERGED]));
    CHECK_OK(hvd_decode(coding, at[MERGED], at[DECODED]));
}

static void compare(const char *codec, hvd_type type, pattern kind, size_t blocks)
{
    check_context("%s, %zu blocks of %s, %s", codec, blocks, types[type].name, pattern_names[kind]);
    hvd_coding coding = {sizeof coding, codec, blocks * HVD_BLOCK, type, .seed = blocks + kind};
    /* Bytes that a stage should leave alone are compared too. */
    size_t stride = coding.count * (type == HVD_FLOAT64 ? 8 : 4) + 256, total = BUFFERS * stride;
    char *cpu = memset(host_alloc(total), 0x5a, total), *gpu = host_alloc(total);
    fill(cpu + FIRST * stride, &coding, kind, 0);
    fill(cpu + SECOND * stride, &coding, kind, 1);

    char *on_device = memory_alloc(total);
    memory_upload(on_device, cpu, total);
    run_stages(&coding, on_device, stride);
    memory_download(gpu, on_device, total);
    run_stages(&coding, cpu, stride);

    static const char *const names[BUFFERS] = {"input",   "addend", "work",
                                               "encoded", "merged", "decoded"};
    for (size_t buffer = 0; buffer < BUFFERS; buffer++) {
        const char *ours = gpu + buffer * stride, *theirs = cpu + buffer * stride;
        size_t at = 0;
        while (at < stride && ours[at] == theirs[at])
            at++;
        CHECK_THAT(at == stride || buffer == WORK, "%s byte %zu is %#x on the GPU, %#x on the CPU",
                   names[buffer], at, ours[at] & 0xff, theirs[at] & 0xff);
    }
    memory_free(on_device);
    free(cpu);
    free(gpu);
}

CASE(kernels, edge_data)
{
    for (size_t codec = 0; codec < LENGTH(codecs); codec++)
        for (hvd_type type = 0; is_float(type); type++)
            for (pattern kind = 0; kind < PATTERNS; kind++)
                compare(codecs[codec], type, kind,
                        19); /* more blocks than a GPU's team has warps */
}

CASE(kernels, group_sizes)
{
    const size_t blocks[] = {1, 33, 481 + scaled(4000)};
    for (size_t codec = 0; codec < LENGTH(codecs); codec++)
        for (size_t i = 0; i < LENGTH(blocks); i++)
            compare(codecs[codec], (hvd_type)((codec + i) % FLOAT_TYPES), GRADIENTS, blocks[i]);
}
