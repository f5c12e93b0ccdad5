/* Prints a hash of the allreduce's results for every codec, type and schedule, on the layout that
 * it is launched with. It uses the public API alone, so it runs with any libhvd.so. */
#include <hvd.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { LARGEST_COUNT = 130001 };

static const char *const codecs[] = {"none",
                                     "q1",
                                     "q4",
                                     "q6.5,feedback=1,momentum=0.9",
                                     "q:nmse=0.01",
                                     "bf16",
                                     "fp16",
                                     "lossless",
                                     "abs:0.001",
                                     "rel:1e-4",
                                     "fp32",
                                     "onebit",
                                     "tbq:0.5",
                                     "terngrad",
                                     "minmax:4",
                                     "dithering:7",
                                     "topk:0.05",
                                     "graddrop:0.05",
                                     "dgc:0.05",
                                     "randomk:0.1",
                                     "qsgd-mn:4",
                                     "qsgd-mn-ts:2/6",
                                     "grandk-mn:1000",
                                     "powersgd:2",
                                     "grandk-mn-ts:1000"};
static const char *const types[] = {"float32", "float64", "float16", "bfloat16", "int8",
                                    "int16",   "int32",   "int64",   "uint8",    "uint16",
                                    "uint32",  "uint64",  "bool"};
static const size_t type_sizes[] = {4, 8, 2, 2, 1, 2, 4, 8, 1, 2, 4, 8, 1};
static const char *const schedules[] = {[HVD_ALGORITHM_RING] = "ring",
                                        [HVD_ALGORITHM_TREE] = "tree",
                                        [HVD_ALGORITHM_DIRECT] = "direct",
                                        [HVD_ALGORITHM_TWO_LEVEL] = "two-level"};

static uint64_t input[LARGEST_COUNT], output[LARGEST_COUNT];

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* Floats get a random sign and fraction, and a size between 1/16 and 1. Some runs are zero. */
static uint64_t element_bits(hvd_type type, size_t index, uint64_t random)
{
    static const unsigned fraction_bits[] = {23, 52, 10, 7}, bias[] = {127, 1023, 15, 127};
    if (type > HVD_BFLOAT16)
        return type == HVD_BOOL ? random & 1 : random;
    if (index % 1500 >= 1300)
        return 0;
    uint64_t exponent = bias[type] - 1 - (random >> 61 & 3);
    return random >> 63 << (8 * type_sizes[type] - 1) | exponent << fraction_bits[type] |
           (random & ((UINT64_C(1) << fraction_bits[type]) - 1));
}

static uint64_t add_call(uint64_t hash, size_t count, hvd_type type, hvd_op op,
                         const hvd_options *options)
{
    size_t size = type_sizes[type];
    uint64_t random = mix(count + op, (uint64_t)hvd_rank() + 1);
    for (size_t i = 0; i < count; i++) {
        random = mix(random, i);
        uint64_t bits = element_bits(type, i, random);
        memcpy((char *)input + i * size, &bits, size);
    }
    memset(output, 0, count * size + (-(count * size) & 7));
    if (hvd_allreduce(input, output, count, type, op, options) != HVD_OK) {
        fprintf(stderr, "%s, %s: %s\n", options->codec, types[type], hvd_last_error());
        exit(1);
    }
    for (size_t i = 0; 8 * i < count * size; i++)
        hash = mix(hash, output[i]);
    return hash;
}

static void print_hash(const char *codec, hvd_type type, hvd_algorithm algorithm)
{
    const hvd_options *unnamed = HVD_OPTIONS(.codec = codec, .algorithm = algorithm);
    hvd_options named = *unnamed;
    named.name = "tensor";
    /* The second call sees the first one's residual. Only the longer count fills several groups. */
    size_t count = type == HVD_FLOAT32 && algorithm == HVD_ALGORITHM_RING ? LARGEST_COUNT : 9001;
    uint64_t hash = add_call(0, count, type, HVD_SUM, &named);
    hash = add_call(hash, count, type, type == HVD_BOOL ? HVD_SUM : HVD_AVERAGE, &named);
    hvd_state_drop(&named);
    if (strcmp(codec, "none") == 0) {
        hash = add_call(hash, 7, type, HVD_SUM, unnamed);
        for (hvd_op op = HVD_MIN; op <= (type <= HVD_BFLOAT16 ? HVD_ADASUM : HVD_PRODUCT); op++)
            hash = add_call(hash, count, type, op, unnamed);
    }
    if (hvd_rank() == 0)
        printf("%s %s %s %016" PRIx64 "\n", codec, types[type], schedules[algorithm], hash);
}

int main(void)
{
    setenv("HVD_SELECTIVE", "0", 1); /* so that no measurement decides a result */
    if (hvd_init() != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        return 1;
    }
    for (size_t codec = 0; codec < LENGTH(codecs); codec++) {
        for (hvd_type type = HVD_FLOAT32; type <= (codec == 0 ? HVD_BOOL : HVD_BFLOAT16); type++)
            for (hvd_algorithm each = HVD_ALGORITHM_RING; each < LENGTH(schedules); each++)
                print_hash(codecs[codec], type, each);
    }
    return hvd_shutdown() != HVD_OK;
}
