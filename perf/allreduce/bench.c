#include "bench.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"
#include "environment.h"
#include "output_file.h"
#include "report.h"

#include <stdlib.h>

enum { MAX_CONTENDERS = 2 + LIST_CAPACITY };

collective timed;
collective_names timed_names;

typedef struct bench {
    options given;
    data source;
    char *input, *output;                 /* as allocated */
    call test;                            /* on the two buffers */
    int roots;                            /* the ranks of the smallest group */
    contender contenders[MAX_CONTENDERS]; /* any rivals, MPI first, then Halved's codecs */
    int contender_count;
    totals sums;
} bench;

static void enter_contenders(bench *run)
{
    const options *given = &run->given;
    const memory *place = run->test.place;
    contender *next = run->contenders;
    if (given->compare)
        *next++ = mpi_contender(place, given->max_bytes);
    if (given->compare && place->on_gpu && timed == ALLREDUCE) {
        /* Halved keeps clear of a NCCL that was loaded before its first call. Here they take turns.
         */
        if (hvd_allreduce(run->test.output, run->test.output, 1, HVD_UINT8, HVD_SUM, NULL) !=
            HVD_OK)
            fail("%s", hvd_last_error());
        *next++ = nccl_contender(place);
    }
    if (given->codecs.count == 0)
        *next++ = halved_contender(place, NULL, given->algorithm);
    for (int i = 0; i < given->codecs.count; i++)
        *next++ = halved_contender(place, given->codecs.items[i], given->algorithm);
    run->contender_count = (int)(next - run->contenders);
}

static void start_test(bench *run, size_t bytes)
{
    run->test.count = bytes / types[run->test.type].size;
    if (timed != ALLREDUCE && !timed_has_root())
        run->test.count -= run->test.count % (size_t)hvd_size();
    set_deadline(run->given.timeout);
}

static void add_half(totals *sums, const row_half *half)
{
    sums->failed += half->wrong > 0;
    sums->bus_bandwidth += half->bus_bandwidth;
    sums->halves++;
}

static void run_rows(bench *run, const contender *who)
{
    const options *given = &run->given;
    if (who->options.codec)
        say("# codec %s\n", who->options.codec);
    for (size_t size = given->min_bytes; size <= given->max_bytes; size = next_size(given, size)) {
        start_test(run, size);
        row measured = measure_row(given, &run->source, who, &run->test);
        report_row(given, &run->test, &measured);
        output_file_add_row(given, who, &run->test, &measured);
        add_half(&run->sums, &measured.out_of_place);
        add_half(&run->sums, &measured.in_place);
    }
}

static void run_races(bench *run)
{
    const options *given = &run->given;
    standing standings[MAX_CONTENDERS];
    report_race_heading(given, &run->test);
    for (size_t size = given->min_bytes; size <= given->max_bytes; size = next_size(given, size)) {
        start_test(run, size);
        race(given, &run->source, run->contenders, run->contender_count, &run->test, standings);
        for (int i = 0; i < run->contender_count; i++) {
            report_standing(&run->test, &standings[i]);
            output_file_add_standing(&run->test, &standings[i]);
        }
    }
}

/* Makes the pair current, and tells whether the flags ask for it. */
static bool select_pair(bench *run, int pair)
{
    run->test.type = run->source.type = (hvd_type)(pair / OP_COUNT);
    run->test.op = run->source.op = (hvd_op)(pair % OP_COUNT);
    return (run->given.types >> run->test.type & 1) && (run->given.ops >> run->test.op & 1);
}

/* "all" may take in pairs of type and op that cannot run, but not only those. */
static void require_a_pair(bench *run)
{
    const char *unfit = NULL;
    for (int pair = 0; pair < TYPE_COUNT * OP_COUNT; pair++) {
        if (!select_pair(run, pair))
            continue;
        unfit = data_unfit(&run->source);
        if (!unfit)
            return;
    }
    fail("nothing to run: %s", unfit ? unfit : "no type or op");
}

static void run_roots(bench *run)
{
    int asked = run->given.root;
    int first = asked == EVERY_ROOT ? 0 : asked,
        last = asked == EVERY_ROOT ? run->roots - 1 : asked;
    for (run->test.root = first; run->test.root <= last; run->test.root++) {
        for (int i = 0; i < run->contender_count; i++)
            if (run->contenders[i].is_halved)
                run_rows(run, &run->contenders[i]);
        if (run->given.compare)
            run_races(run);
    }
}

static void run_cycle(bench *run)
{
    for (int pair = 0; pair < TYPE_COUNT * OP_COUNT; pair++) {
        if (!select_pair(run, pair))
            continue;
        const element_type *type = &types[run->test.type];
        const char *unfit = data_unfit(&run->source);
        if (unfit) {
            say("# skipped %s %s: %s\n", type->name, op_names[run->test.op], unfit);
            continue;
        }
        size_t offset = (size_t)run->given.unalign * type->size;
        run->test.input = run->input + offset;
        run->test.output = run->output + offset;
        data_fill(&run->source, hvd_rank(), run->given.max_bytes / type->size, run->test.place,
                  run->input + offset);
        run_roots(run);
        set_deadline(0);
    }
}

/* nccl-tests lets the mean fall a tenth short of the minimum, and fails if any group's is lower. */
static void judge_speed(totals *sums, double min_bandwidth)
{
    sums->is_judged = min_bandwidth >= 0;
    sums->is_too_slow = !on_all_ranks(sums->bus_bandwidth / sums->halves >= 0.9 * min_bandwidth);
}

int bench_main(int argc, char **argv, collective which, collective_names names)
{
    static bench run;
    timed = which;
    timed_names = names;
    options *given = &run.given;
    options_parse(argc, argv, given);
    job_start();
    environment asked = environment_read();
    /* GPUs are shared out over the whole job, or every group would take the same ones. */
    int gpu = given->gpus && asked.device < 0 ? hvd_nearest_gpu() : asked.device;
    job_split(asked.group);
    if (given->input && hvd_size() < job_size())
        fail("--input holds one group's values, so it does not go with NCCL_TESTS_SPLIT");
    run.roots = (int)over_job(hvd_size(), MPI_MIN);
    if (given->root >= run.roots)
        fail("--root is %d, but the ranks are 0 to %d", given->root, run.roots - 1);
    run.source = data_open(given->input, hvd_size());
    options_settle_sizes(given, run.source.share);
    require_a_pair(&run);
    output_file_open(given, argc, argv);

    const memory *place = given->gpus ? gpu_memory(gpu, given->null_stream) : host_memory();
    size_t bytes = given->max_bytes + (size_t)given->unalign * sizeof(double);
    run.input = place->allocate(bytes);
    run.output = place->allocate(bytes);
    set_now(place, run.output, 0, bytes); /* so that no timed call pays for its pages */
    run.test = (call){.place = place, .input = run.input, .output = run.output};
    enter_contenders(&run);

    report_start(given, place, asked.group);
    for (int64_t cycle = 0; given->cycles == 0 || cycle < given->cycles; cycle++)
        run_cycle(&run);
    judge_speed(&run.sums, asked.min_bandwidth);
    report_end(&run.sums, place->on_gpu ? 0 : 2 * given->max_bytes);
    output_file_close(&run.sums);

    for (int i = 0; i < run.contender_count; i++)
        if (run.contenders[i].close)
            run.contenders[i].close();
    place->release(run.input);
    place->release(run.output);
    data_close(&run.source);
    job_stop();
    return run.sums.failed > 0 || run.sums.is_too_slow ? EXIT_FAILURE : EXIT_SUCCESS;
}
