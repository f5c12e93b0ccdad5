/* Sums of shared-scale codes among more nodes than a launch can have. */
#include "compress/shared_scale.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { ROOM = GROUP_PREFIX + UNIT * WIDEST_CODE };

/* One block: the peak, its negative, zero, and last a value that one node may spoil. */
typedef struct rig {
    codec_format format;
    agreement agreed;
    lane_set lanes;
    float values[BLOCK];
    uint32_t held[BLOCK];
} rig;

static rig rig_for(const char *name, int bits, lane_set lanes)
{
    codec_choice choice;
    char why[256];
    assert_true(codec_parse(name, &choice, why, sizeof why));
    rig r = {codec_format_for(&choice, 1), {.peak = 2, .scales = 1U << bits}, .lanes = lanes};
    for (int i = 0; i < BLOCK; i++)
        r.values[i] = (float)(i % 3 - 1) * 2;
    return r;
}

static void run(rig *r, codec_job job)
{
    job.shared = &r->agreed;
    job.sum = r->held;
    kernel_run_on_host((any_kernel *const *)r->format.codec->kernels, r->lanes, &job);
}

/* Adds the rig's values, or what it holds, to a message of `terms`. */
static void add(rig *r, int own_terms, const uint8_t *incoming, int terms, uint8_t *outgoing)
{
    codec_job job = codec_job_for(&r->format, BLOCK, HVD_FLOAT32);
    job.own = own_terms == 1 ? (void *)r->values : r->held;
    job.own_seed = (uint32_t)terms;
    job.incoming = codec_encoding(&r->format, terms ? incoming : NULL, 0, terms);
    job.outgoing = codec_encoding(&r->format, outgoing, 0, own_terms + terms);
    run(r, job);
}

static void check_sum(rig *r, const uint8_t *message, int terms, bool spoilt)
{
    float sum[BLOCK];
    codec_job job = codec_job_for(&r->format, BLOCK, HVD_FLOAT32);
    job.incoming = codec_encoding(&r->format, message, 0, terms);
    job.output = sum;
    run(r, job);
    for (int i = 0; i < BLOCK; i++) {
        double wanted = (i % 3 - 1) * 2.0 * terms;
        if (spoilt && i == BLOCK - 1)
            assert_true(isnan(sum[i]));
        else
            assert_true(fabs(sum[i] - wanted) <= fabs(wanted) * 0x1p-23);
    }
}

static void check_ring(const char *name, int bits, int nodes, lane_set lanes)
{
    rig r = rig_for(name, bits, lanes);
    _Alignas(GROUP_ALIGN) uint8_t messages[2][ROOM];
    for (int terms = 1; terms <= nodes; terms++) {
        r.values[BLOCK - 1] = terms == 100 ? INFINITY : 0;
        add(&r, 1, messages[(terms - 1) % 2], terms - 1, messages[terms % 2]);
        check_sum(&r, messages[terms % 2], terms, terms >= 100);
        size_t width = (size_t)ceil(log2(2.0 * terms * ((1 << bits) - 1) + 1));
        assert_int_equal(codec_bytes(&r.format, BLOCK, terms), GROUP_PREFIX + BLOCK * width / 8);
    }
}

static void the_largest_codes_add_up_round_a_ring_of_thousands(void **state)
{
    (void)state;
    for (lane_set lanes = 0; lanes < LANE_SETS; lanes++) {
        if (!lane_set_runs_here(lanes))
            continue;
        check_ring("qsgd-mn:1", 1, 5000, lanes);
        check_ring("qsgd-mn:8", 8, 5000, lanes);
        check_ring("qsgd-mn:16", 16, 8192, lanes);
    }
}

/* Each level joins two of the one below, and its own node. */
static void and_up_a_tree_of_millions(void **state)
{
    (void)state;
    rig r = rig_for("qsgd-mn:4", 4, lane_set_best());
    r.values[BLOCK - 1] = NAN;
    _Alignas(GROUP_ALIGN) uint8_t below[ROOM], above[ROOM];
    add(&r, 1, NULL, 0, below);
    for (int terms = 1; terms < (1 << 25) - 1; terms = 2 * terms + 1) {
        add(&r, 1, below, terms, NULL);
        add(&r, 1 + terms, below, terms, above);
        check_sum(&r, above, 2 * terms + 1, true);
        memcpy(below, above, ROOM);
    }
}

static void a_call_goes_exact_where_codes_would_overflow(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int most_nodes;
    } cases[] = {{"qsgd-mn:16", 8192},
                 {"qsgd-mn-ts:8/16", 2105376},
                 {"grandk-mn:16", 35791394},
                 {"grandk-mn-ts:1,bits=1/16", (1 << 29) - 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        codec_format format = rig_for(cases[i].name, 1, LANES_SCALAR).format;
        codec_call call = {format.parameters, .nodes = cases[i].most_nodes};
        assert_null(format.codec->extras->rounds->declines(&call));
        call.nodes++;
        assert_non_null(format.codec->extras->rounds->declines(&call));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_codes_add_up_round_a_ring_of_thousands),
        cmocka_unit_test(and_up_a_tree_of_millions),
        cmocka_unit_test(a_call_goes_exact_where_codes_would_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
