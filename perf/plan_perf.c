/* Compares the tuner's choice with MPI and with every choice that could be forced.
 *
 * At each size a short first pass finds the fastest forced choice whose error is no greater. That
 * one, the tuner's and MPI's are then timed again, because the minimum of many noisy times would
 * favour the forced choice. */
#include "common/data.h"
#include "common/fail.h"
#include "common/job.h"
#include "common/timing.h"

#include <ctype.h>
#include <hvd_mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONTENDERS = 32, MAX_SAMPLES = 201, PLANNED = 0, MPI_OWN, BARRIER, FIRST_FORCED };

#define SAMPLE_SECONDS 1e-3 /* short calls are repeated until they fill it */
#define FIRST_PASS_SECONDS 0.02
#define HOPELESS_SECONDS 0.1 /* one this slow, and twice as slow as planned, is dropped */

typedef struct contender {
    char name[48];
    MPI_Comm comm; /* whose settings force the fragment size and the depth */
    hvd_options options;
    double seconds, nmse;
    bool dropped;
    int calls; /* in a sample */
    double samples[MAX_SAMPLES];
} contender;

static contender contenders[MAX_CONTENDERS] = {
    {.name = "planned"}, {.name = "MPI"}, {.name = "barrier"}};
static int entered = FIRST_FORCED, final_ms = 300;
static const char *codec = "q4";
static float *input, *output, *exact;

/* ---- The contenders -------------------------------------------------------------------------- */

/* A communicator reads the settings when it is prepared. */
static MPI_Comm forcing(const char *setting, const char *value)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    setenv("HVD_SELECTIVE", "0", 1);
    setenv(setting, value, 1);
    hvd_mpi_prepare(comm);
    unsetenv(setting);
    return comm;
}

/* The tuner may run q as q-trellis, which then has too little error for any plain q to be a rival.
 * NULL for other codecs. */
static const char *refined_codec(void)
{
    static char name[HVD_CODEC_NAME_SIZE];
    if (codec[0] != 'q' || !isdigit((unsigned char)codec[1]))
        return NULL;
    snprintf(name, sizeof name, "q-trellis:%s", codec + 1);
    return name;
}

static void enter(MPI_Comm comm, hvd_algorithm algorithm, const char *how)
{
    const char *const codecs[] = {"none", codec, refined_codec(), NULL};
    for (int i = 0; codecs[i]; i++) {
        contender *c = &contenders[entered++];
        snprintf(c->name, sizeof c->name, "%s/%s", codecs[i], how);
        c->comm = comm;
        c->options = *HVD_OPTIONS(.codec = codecs[i], .algorithm = algorithm);
    }
}

static void enter_all(void)
{
    MPI_Comm usual = forcing("HVD_FRAGMENT", "auto");
    enter(usual, HVD_ALGORITHM_RING, "ring");
    enter(usual, HVD_ALGORITHM_TREE, "tree");
    enter(usual, HVD_ALGORITHM_DIRECT, "direct");
    if (hvd_size() >= 4)
        enter(usual, HVD_ALGORITHM_TWO_LEVEL, "two-level");
    enter(forcing("HVD_FRAGMENT", "62K"), HVD_ALGORITHM_DIRECT, "direct/62K");
    enter(forcing("HVD_FRAGMENT", "256K"), HVD_ALGORITHM_DIRECT, "direct/256K");
    enter(forcing("HVD_DEPTH", "16"), HVD_ALGORITHM_DIRECT, "direct/depth16");
}

/* ---- Timing -------------------------------------------------------------------------------- */

static void call(const contender *c, int count)
{
    if (c == &contenders[PLANNED])
        require(hvd_allreduce(input, output, (size_t)count, HVD_FLOAT32, HVD_SUM,
                              HVD_OPTIONS(.codec = codec)));
    else if (c == &contenders[MPI_OWN])
        MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (c == &contenders[BARRIER])
        require(hvd_barrier(NULL));
    else
        hvd_mpi_allreduce_with(input, output, count, MPI_FLOAT, MPI_SUM, c->comm, &c->options);
}

static double sample(const contender *c, int count)
{
    double start = start_together();
    for (int i = 0; i < c->calls; i++)
        call(c, count);
    return (now() - start) / c->calls;
}

static int clamped(double wanted, int least, int most)
{
    return (int)fmin(fmax(wanted, least), most);
}

/* They take turns, so that a noisy moment hits all alike. */
static void race(contender **runners, int running, int count, int samples)
{
    for (int s = 0; s < samples; s++)
        for (int r = 0; r < running; r++)
            runners[r]->samples[s] = sample(runners[r], count);
    for (int r = 0; r < running; r++)
        runners[r]->seconds = median_of_slowest(runners[r]->samples, samples);
}

static double nmse_of_output(int count)
{
    double error = 0, energy = 0;
    for (int i = 0; i < count; i++) {
        error += (double)(output[i] - exact[i]) * (output[i] - exact[i]);
        energy += (double)exact[i] * exact[i];
    }
    return over_ranks(error / energy, MPI_MAX);
}

static void run_first_pass(contender *c, int count)
{
    c->calls = 1;
    race(&c, 1, count, 1);
    c->nmse = nmse_of_output(count);
    if (c->seconds > HOPELESS_SECONDS)
        return;
    race(&c, 1, count, 1); /* the first may have set something up */
    c->calls = clamped(SAMPLE_SECONDS / c->seconds, 1, 100);
    race(&c, 1, count, clamped(FIRST_PASS_SECONDS / (c->seconds * c->calls), 1, MAX_SAMPLES));
}

/* The margin allows for rounding, and for different random draws. */
static bool errs_no_more(const contender *c)
{
    return c->nmse <= 1.05 * contenders[PLANNED].nmse + 1e-10;
}

static contender *fastest_forced(bool at_any_error)
{
    contender *best = NULL;
    for (contender *c = contenders + FIRST_FORCED; c < contenders + entered; c++)
        if (!c->dropped && (at_any_error || errs_no_more(c)) &&
            (!best || c->seconds < best->seconds))
            best = c;
    return best;
}

static void say_time(const contender *c)
{
    if (c && !c->dropped)
        say(" %11.1f", 1e6 * c->seconds);
    else
        say(" %11s", "-");
}

static void run_size(int count)
{
    for (contender *c = contenders; c < contenders + entered; c++)
        if (!c->dropped)
            run_first_pass(c, count);
    contender *planned = &contenders[PLANNED], *rival = fastest_forced(false);
    contender *fastest = fastest_forced(true), *finalists[4] = {planned};
    contender *const others[] = {&contenders[MPI_OWN], rival, fastest == rival ? NULL : fastest};
    int running = 1;
    double round = planned->seconds * planned->calls;
    for (int i = 0; i < 3; i++)
        if (others[i] && !others[i]->dropped && others[i]->seconds < 4 * planned->seconds + 1e-3)
            finalists[running++] = others[i];
    /* The barrier is not timed again: a shaped link saves up a burst while it is idle, which would
     * favour the call after it. */
    race(finalists, running, count, clamped(final_ms / 1e3 / round, 3, MAX_SAMPLES));

    hvd_statistics stats = HVD_STATISTICS_INIT;
    require(hvd_stats(&stats));
    double best = rival ? rival->seconds : INFINITY;
    best = contenders[MPI_OWN].dropped ? best : fmin(best, contenders[MPI_OWN].seconds);
    if (isinf(best))
        fail("no rival is left at %zu bytes", (size_t)count * sizeof(float));
    say("%9zu %6s/%-9s %11.1f", (size_t)count * sizeof(float), stats.codec, stats.algorithm,
        1e6 * stats.predicted_seconds);
    say_time(planned);
    say_time(&contenders[BARRIER]);
    say_time(&contenders[MPI_OWN]);
    say_time(rival);
    say(" %-20s %6.2f", rival ? rival->name : "-",
        fmax(planned->seconds - contenders[BARRIER].seconds, 0) / best);
    say_time(fastest);
    say(" %s\n", fastest ? fastest->name : "-");

    for (contender *c = contenders + MPI_OWN; c < contenders + entered; c++)
        c->dropped |= c->seconds > fmax(HOPELESS_SECONDS, 2 * planned->seconds);
}

/* ---- The program --------------------------------------------------------------------------- */

/* Any rank can make any other's data, so the reference needs no slow link. */
static void make_data(size_t count)
{
    data source = data_open(NULL, hvd_size());
    source.type = HVD_FLOAT32;
    source.op = HVD_SUM;
    input = allocate(count, sizeof(float));
    output = allocate(count, sizeof(float));
    exact = allocate(count, sizeof(float));
    size_t period = count < 32 * CHUNK ? count : 32 * CHUNK;
    for (int rank = 0; rank < hvd_size(); rank++) {
        data_fill(&source, rank, period, host_memory(), output);
        for (size_t i = 0; i < count; i++)
            exact[i] += output[i % period];
        for (size_t i = 0; rank == hvd_rank() && i < count; i++)
            input[i] = output[i % period];
    }
    data_close(&source);
}

int main(int argc, char **argv)
{
    size_t least = 8, most = 64 << 20;
    const flag flags[] = {
        {'b', "minbytes", "SIZE", "first size (8)", parse_bytes, &least, 0, 0},
        {'e', "maxbytes", "SIZE", "last size (64M)", parse_bytes, &most, 0, 0},
        {0, "codec", "CODEC", "that the calls permit; one without state (q4)", parse_text, &codec,
         0, 0},
        {0, "final-ms", "N", "time for each finalist at a size (300)", parse_int, &final_ms, 1,
         60000},
        thread_level_flag(),
        {0},
    };
    parse_flags(argc, argv, "Holds the tuner against forced choices. Start it with mpirun.", flags);
    if (least < sizeof(float) || most < least || most > (size_t)1 << 30)
        fail("sizes must rise from 4 bytes to at most 1G");
    job_start();
    make_data(most / sizeof(float));
    enter_all();

    say("# Times are in us. The rival is the fastest forced choice of no greater error.\n"
        "# The ratio is (planned - barrier) / min(MPI, rival).\n");
    say("#%8s %-16s %11s %11s %11s %11s %11s %-20s %6s %11s\n", "bytes", "  plan", "predicted",
        "planned", "barrier", "MPI", "rival", "", "ratio", "any error");
    for (size_t bytes = least; bytes <= most; bytes *= bytes < 4096 ? 8 : 4)
        run_size((int)(bytes / sizeof(float)));
    free(input);
    free(output);
    free(exact);
    job_stop();
    return EXIT_SUCCESS;
}
