/* Summation servers. Five ranks or more, launched with HVD_NODE_MAP=rank for the servers' sake. */
#include "tests/mpi/tensors.h"

#include <hvd_codec.h>
#include <hvd_mpi.h>
#include <math.h>
#include <string.h>

#define SLOW "HVD_LINK=100mbit"

enum { LARGE = 300007 };

static int server_count;

/* The first ranks serve, so that the workers' ranks are not MPI's. */
static void with_servers(int count, const char *settings, void (*work)(void))
{
    bool serves = world.rank < count;
    MPI_Comm own_kind;
    MPI_Comm_split(MPI_COMM_WORLD, serves, 0, &own_kind);
    server_count = count;
    if (serves) {
        CHECK_OK(hvd_serve_comm(MPI_COMM_WORLD));
    } else {
        world_use(own_kind);
        start("%s", settings);
        CHECK(hvd_rank() == world.rank && hvd_size() == world.size);
        work();
        stop();
    }
    world_use(MPI_COMM_WORLD);
    MPI_Comm_free(&own_kind);
}

static void with_any_number(const char *settings, void (*work)(void))
{
    for (int count = 1; count <= world.size / 2; count += 2)
        with_servers(count, settings, work);
}

static outcome run_served(trial t)
{
    outcome o = trial_run(t);
    CHECK_TEXT(o.stats.algorithm, "served");
    CHECK_TEXT(o.stats.codec, t.options.codec ? t.options.codec : "none");
    return o;
}

static void sum_every_float_type(void)
{
    static const hvd_type floats[] = {HVD_FLOAT16, HVD_BFLOAT16, HVD_FLOAT32, HVD_FLOAT64};
    for (size_t i = 0; i < LENGTH(floats); i++) {
        run_served((trial){.count = LARGE, .type = floats[i], .in_place = i % 2});
        run_served((trial){.count = LARGE,
                           .type = floats[i],
                           .op = HVD_AVERAGE,
                           .options = {.prescale = 0.5, .postscale = 3}});
    }
    run_served((trial){.count = LARGE, .data = constant, .parameter = -0.0L, .no_rounding = true});
}

CASE(servers, give_exact_sums_of_every_float_type)
{
    with_any_number(SLOW, sum_every_float_type);
}

static void count_the_bytes(void)
{
    double n = world.size, k = server_count, bytes = 8.0 * LARGE * sizeof(float);
    double share = fmin(2 * k * (n - 1) / (n * n + k * n - 2 * k), 1);
    double all_sent = bytes * (share * n + (1 - share) * 2 * (n - 1));
    outcome o = run_served((trial){.count = 8 * LARGE});
    CHECK_THAT(fabs((double)o.wire_bytes / all_sent - 1) < 0.01, "%llu bytes, not %.0f",
               (unsigned long long)o.wire_bytes, all_sent);
}

CASE(servers, take_their_weighted_share)
{
    with_any_number(SLOW, count_the_bytes);
}

static void run_codecs(void)
{
    static const char *const codecs[] = {"q4", "q8", "bf16", "terngrad", "abs:0.001", "rel:0.0001"};
    for (size_t i = 0; i < LENGTH(codecs); i++) {
        run_served((trial){.count = 4 * LARGE, .options.codec = codecs[i]});
        run_served((trial){.count = 4 * LARGE, .type = HVD_FLOAT64, .options.codec = codecs[i]});
    }
    trial doubles = {.count = 4 * LARGE, .type = HVD_FLOAT64, .options.codec = "fp32"};
    CHECK_TEXT(run_served(doubles).stats.codec, "fp32");
    CHECK(run_served((trial){.count = LARGE, .options.codec = "lossless"}).digest ==
          run_served((trial){.count = LARGE}).digest);
}

CASE(servers, run_codecs_that_keep_no_state)
{
    with_any_number(SLOW, run_codecs);
}

static void make_other_calls(void)
{
    const trial others[] = {
        {.count = 1000},
        {.count = LARGE, .type = HVD_INT32},
        {.count = LARGE, .op = HVD_MAX},
        {.count = LARGE, .options.algorithm = HVD_ALGORITHM_RING},
        {.count = LARGE, .options = {.codec = "q2", .name = "with feedback"}},
        {.count = LARGE, .options.codec = "qsgd-mn:4"},
    };
    for (size_t i = 0; i < LENGTH(others); i++)
        CHECK(strcmp(trial_run(others[i]).stats.algorithm, "served") != 0);
    trial_run((trial){.count = LARGE + (size_t)world.rank, .status = HVD_ERR_MISMATCH});
    run_served((trial){.count = LARGE});
}

CASE(servers, leave_other_calls_to_the_workers)
{
    with_servers(2, SLOW, make_other_calls);
}

static void submit_many(void)
{
    tensor tensors[12];
    int order[LENGTH(tensors)];
    shuffle(order, LENGTH(order), (uint64_t)world.rank);
    for (size_t i = 0; i < LENGTH(tensors); i++) {
        tensors[i] = tensor_make((int)i, i % 3 ? LARGE + 50000 * i : 100 + 5000 * i, HVD_FLOAT32);
        tensors[i].options.priority = (int)i % 4;
    }
    for (size_t i = 0; i < LENGTH(tensors); i++)
        tensor_submit(&tensors[order[i]]);
    for (size_t i = 0; i < LENGTH(tensors); i++) {
        tensor_finish(&tensors[i]);
        CHECK((strcmp(tensor_stats(&tensors[i]).algorithm, "served") == 0) == (i % 3 != 0));
        tensor_free(&tensors[i]);
    }
}

CASE(servers, take_asynchronous_calls_among_others)
{
    with_any_number(SLOW, submit_many);
}

CASE(servers, serve_uneven_nodes)
{
    if (world.size != 6) {
        case_skip("needs 6 ranks");
        return;
    }
    with_servers(2, SLOW " HVD_NODE_MAP=0,1,2,0", sum_every_float_type);
    with_servers(2, SLOW " HVD_NODE_MAP=0,1,2,0", run_codecs);
    with_servers(2, SLOW " HVD_NODE_MAP=0,1,2,0", submit_many);
}

static void do_without(void)
{
    CHECK(strcmp(trial_run((trial){.count = LARGE}).stats.algorithm, "served") != 0);
}

CASE(servers, idle_beside_a_single_worker)
{
    with_servers(world.size - 1, SLOW, do_without);
}

CASE(servers, fail_with_the_workers)
{
    CHECK_STATUS(hvd_serve_comm(MPI_COMM_WORLD), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "every rank is a server");
    CHECK_STATUS(world_is_last() ? hvd_serve_comm(MPI_COMM_WORLD) : try_start("HVD_CODEC=zip"),
                 HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "zip");
}

static size_t a_byte_a_block(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return blocks;
}

static int never_run(const struct hvd_codec_job *job, void *stream)
{
    (void)job, (void)stream;
    check_failed(__FILE__, __LINE__, "a kernel ran, though the start failed");
    return 0;
}

/* What is registered stays, so this needs a launch of its own. */
CASE(misregistered, servers_refuse_codecs_in_another_order)
{
    for (int i = 0; i < 2; i++) {
        hvd_codec twin = {.size = sizeof twin,
                          .name = i == world_is_last() ? "castor" : "pollux",
                          .group_bytes = a_byte_a_block,
                          .kernels = {never_run}};
        CHECK_OK(hvd_codec_register(&twin));
    }
    CHECK_STATUS(world_is_last() ? hvd_serve_comm(MPI_COMM_WORLD) : try_start(SLOW),
                 HVD_ERR_MISMATCH);
    CHECK_CONTAINS(hvd_last_error(), "same order");
}
