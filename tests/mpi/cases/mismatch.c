/* Ranks that disagree all get an error that says how, and can go on. Two ranks or more. */
#include "tests/mpi/trial.h"

/* Each rank in turn is the one that differs. */
static void check_mismatch(trial usual, trial odd, const char *field, const char *usual_value,
                           const char *odd_value)
{
    for (int rank = 0; rank < world.size; rank++) {
        trial mine = rank == world.rank ? odd : usual;
        mine.status = HVD_ERR_MISMATCH;
        mine.in_place = rank % 2;
        trial_run(mine);
        CHECK_CONTAINS(hvd_last_error(), field);
        CHECK_CONTAINS(hvd_last_error(), usual_value);
        CHECK_CONTAINS(hvd_last_error(), odd_value);
        check_usable();
    }
}

/* For a call that is small enough to be eager, and for one that is not. */
static void check_field(trial usual, trial odd, const char *field, const char *usual_value,
                        const char *odd_value)
{
    for (size_t count = 6; count <= 72000; count *= 12000) {
        usual.count = odd.count = count;
        check_mismatch(usual, odd, field, usual_value, odd_value);
    }
}

static void check_option(hvd_options usual, hvd_options odd, const char *field,
                         const char *usual_value, const char *odd_value)
{
    check_field((trial){.options = usual}, (trial){.options = odd}, field, usual_value, odd_value);
}

static hvd_status call_barrier(const trial *t, void *input, void *output)
{
    (void)input, (void)output;
    return hvd_barrier(&t->options);
}

static hvd_status call_shutdown(const trial *t, void *input, void *output)
{
    (void)t, (void)input, (void)output;
    return hvd_shutdown();
}

CASE(mismatch, kind_of_call)
{
    START();
    trial allreduce = {0}, barrier = {.call = call_barrier}, shutdown = {.call = call_shutdown};
    check_field(allreduce, barrier, "call", "allreduce", "barrier");
    check_field(allreduce, shutdown, "call", "allreduce", "shutdown");
    check_mismatch(barrier, shutdown, "call", "barrier", "shutdown");
}

CASE(mismatch, count)
{
    START();
    check_mismatch((trial){.count = 1000}, (trial){.count = 998}, "count", "1000", "998");
    check_mismatch((trial){.count = 17}, (trial){.count = 50000}, "count", "17", "50000");
    check_mismatch((trial){.count = 17}, (trial){.count = 0}, "count", "17", "0");
}

CASE(mismatch, shape)
{
    static const size_t wide[] = {17, 59}, tall[] = {59, 17}, flat[] = {1003};
    START();
    trial usual = {.count = 1003, .options = {.shape = wide, .dimensions = 2}}, odd = usual;
    odd.options.shape = tall;
    check_mismatch(usual, odd, "shape", "17", "59");
    odd.options = (hvd_options){.shape = flat, .dimensions = 1};
    check_mismatch(usual, odd, "shape", "59", "1003");
}

CASE(mismatch, type_and_op)
{
    START();
    check_field((trial){.type = HVD_FLOAT16}, (trial){.type = HVD_BFLOAT16}, "type", " float16",
                "bfloat16");
    check_field((trial){.op = HVD_SUM}, (trial){.op = HVD_MAX}, "op", "sum", "max");
}

#define LONG_NAME \
    "model.encoder.layers.11.self_attention.output_projection.parametrizations.weight."

CASE(mismatch, name)
{
    START();
    hvd_options first = {.name = "fc1"}, second = {.name = "fc2"};
    check_option(first, second, "name", "fc1", "fc2");
    check_option(first, (hvd_options){0}, "name", "fc1", "");
    check_mismatch((trial){.options = first, .call = call_barrier},
                   (trial){.options = second, .call = call_barrier}, "name", "fc1", "fc2");
    check_option((hvd_options){.name = LONG_NAME "0"}, (hvd_options){.name = LONG_NAME "1"}, "name",
                 "", "");
}

CASE(mismatch, scales)
{
    START();
    check_option((hvd_options){.prescale = 0.25}, (hvd_options){.prescale = 0.75}, "prescale",
                 "0.25", "0.75");
    check_option((hvd_options){.postscale = 0.25}, (hvd_options){.postscale = 0.75}, "postscale",
                 "0.25", "0.75");
}

CASE(mismatch, algorithm_and_codec)
{
    START();
    check_option((hvd_options){.algorithm = HVD_ALGORITHM_RING},
                 (hvd_options){.algorithm = HVD_ALGORITHM_TREE}, "algorithm", "ring", "tree");
    check_option((hvd_options){.codec = "q4"}, (hvd_options){.codec = "q2.5"}, "codec", "q4",
                 "q2.5");
    check_option((hvd_options){.codec = "bf16"}, (hvd_options){0}, "codec", "bf16", "none");
}

CASE(mismatch, none_where_the_meaning_is_the_same)
{
    start("HVD_CODEC=q4 HVD_ALGORITHM=ring");
    hvd_options spelled_out = {
        .codec = " Q4 ", .algorithm = HVD_ALGORITHM_RING, .prescale = 1, .postscale = 1};
    trial_run((trial){.count = 1000,
                      .options = world_is_last() ? spelled_out : (hvd_options){0},
                      .in_place = world_is_last()});
}
