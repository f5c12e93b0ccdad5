/* Trains a small classifier on all ranks, once for each codec on the command line.
 *
 *     HVD_SELECTIVE=0 mpirun -np 4 build/bin/train none q4 topk:0.01 topk:0.01,feedback=0
 *
 * Each rank draws its own examples, and each step averages the gradients. A few of the inputs are
 * loud noise, so the largest gradients are the useless ones. A codec that sends only the largest
 * learns the rest through feedback, or not at all.
 *
 * The setting makes each rank act as a node, and lets a codec run on calls as small as these. */
#include <hvd.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first layer is large enough for every codec: q:nmse leaves up to 8,192 values exact. */
enum { INPUTS = 64, LOUD_INPUTS = 8, HIDDEN = 160, CLASSES = 16 };
enum { STEPS = 150, BATCH = 8, TEST_EXAMPLES = 500 };
#define RATE 0.1F

/* Holds weights, or their gradients. */
typedef struct network {
    float first[INPUTS][HIDDEN];
    float second[HIDDEN][CLASSES];
} network;

typedef struct example {
    float inputs[INPUTS];
    int label;
} example;

typedef struct activations {
    float hidden[HIDDEN], chances[CLASSES];
} activations;

static float centres[CLASSES][INPUTS];

static void check(hvd_status status)
{
    if (status != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        exit(EXIT_FAILURE);
    }
}

/* ---- The data and the network ---------------------------------------------------------------- */

static float within(float bound)
{
    return bound * (float)(2 * drand48() - 1);
}

static example draw_example(void)
{
    example drawn = {.label = (int)(lrand48() % CLASSES)};
    for (int i = 0; i < INPUTS; i++)
        drawn.inputs[i] = i < LOUD_INPUTS ? within(3) : centres[drawn.label][i] + within(0.5F);
    return drawn;
}

/* All ranks start from the same seed, and so with the same task and the same weights. */
static void initialise(network *net)
{
    srand48(0);
    for (int c = 0; c < CLASSES; c++)
        for (int i = 0; i < INPUTS; i++)
            centres[c][i] = within(1);
    for (int h = 0; h < HIDDEN; h++) {
        for (int i = 0; i < INPUTS; i++)
            net->first[i][h] = within(0.1F);
        for (int c = 0; c < CLASSES; c++)
            net->second[h][c] = within(0.2F);
    }
}

/* A layer of rectified units, then a softmax. */
static activations forward(const network *net, const example *x)
{
    activations a = {0};
    for (int i = 0; i < INPUTS; i++)
        for (int h = 0; h < HIDDEN; h++)
            a.hidden[h] += x->inputs[i] * net->first[i][h];
    for (int h = 0; h < HIDDEN; h++) {
        a.hidden[h] = a.hidden[h] > 0 ? a.hidden[h] : 0;
        for (int c = 0; c < CLASSES; c++)
            a.chances[c] += a.hidden[h] * net->second[h][c];
    }
    float highest = -INFINITY, total = 0;
    for (int c = 0; c < CLASSES; c++)
        highest = fmaxf(highest, a.chances[c]);
    for (int c = 0; c < CLASSES; c++)
        total += a.chances[c] = expf(a.chances[c] - highest);
    for (int c = 0; c < CLASSES; c++)
        a.chances[c] /= total;
    return a;
}

/* Adds one example's share of the gradient of a batch's mean cross-entropy. */
static void backward(const network *net, const example *x, network *gradient)
{
    activations a = forward(net, x);
    float of_score[CLASSES], of_hidden[HIDDEN] = {0};
    for (int c = 0; c < CLASSES; c++)
        of_score[c] = (a.chances[c] - (float)(c == x->label)) / BATCH;
    for (int h = 0; h < HIDDEN; h++) {
        for (int c = 0; c < CLASSES && a.hidden[h] > 0; c++) {
            gradient->second[h][c] += a.hidden[h] * of_score[c];
            of_hidden[h] += net->second[h][c] * of_score[c];
        }
    }
    for (int i = 0; i < INPUTS; i++)
        for (int h = 0; h < HIDDEN; h++)
            gradient->first[i][h] += x->inputs[i] * of_hidden[h];
}

/* ---- Training -------------------------------------------------------------------------------- */

/* All that Halved adds to a training loop. The name keys the layer's residual, and the shape lets a
 * low-rank codec see the matrix. */
static void update(void *weights, void *gradient, size_t rows, size_t columns, const char *layer,
                   const char *codec)
{
    size_t shape[] = {rows, columns};
    check(
        hvd_allreduce(gradient, gradient, rows * columns, HVD_FLOAT32, HVD_AVERAGE,
                      HVD_OPTIONS(.codec = codec, .name = layer, .shape = shape, .dimensions = 2)));
    for (size_t i = 0; i < rows * columns; i++)
        ((float *)weights)[i] -= RATE * ((float *)gradient)[i];
}

static void train(network *net, const char *codec)
{
    srand48(1 + hvd_rank());
    for (int step = 0; step < STEPS; step++) {
        network gradient = {0};
        for (int i = 0; i < BATCH; i++) {
            example x = draw_example();
            backward(net, &x, &gradient);
        }
        update(net->second, gradient.second, HIDDEN, CLASSES, "second", codec);
        update(net->first, gradient.first, INPUTS, HIDDEN, "first", codec);
    }
    check(hvd_state_drop(NULL)); /* the next network owes nothing to this one */
}

static void report(const network *net, const char *codec, const hvd_statistics *before)
{
    hvd_statistics after = HVD_STATISTICS_INIT;
    check(hvd_stats(&after));
    double loss = 0, recognised = 0;
    for (int i = 0; i < TEST_EXAMPLES; i++) {
        example x = draw_example();
        double chance = forward(net, &x).chances[x.label];
        loss -= log(chance) / TEST_EXAMPLES;
        recognised += (chance > 0.5) * 100.0 / TEST_EXAMPLES;
    }
    printf("%-28s loss %.3f, %5.1f%% recognised, %5.0f bytes a step%s%s\n", codec, loss, recognised,
           (double)(after.wire_bytes - before->wire_bytes) / STEPS,
           after.bypassed ? ", bypassed: " : "", after.bypassed ? after.bypassed : "");
}

int main(int argc, char **argv)
{
    static char *usual[] = {"none", "q4", "topk:0.01", "topk:0.01,feedback=0", NULL};
    if (argc > 1 && strcmp(argv[1], "--help") == 0) {
        puts("usage: HVD_SELECTIVE=0 mpirun -np 4 train [CODEC...]\n"
             "Trains a small classifier once for each codec. hvd info --codecs lists them.");
        return 0;
    }
    check(hvd_init());
    for (char **codec = argc > 1 ? argv + 1 : usual; *codec; codec++) {
        static network net;
        hvd_statistics before = HVD_STATISTICS_INIT;
        check(hvd_stats(&before));
        initialise(&net);
        train(&net, *codec);
        if (hvd_rank() == 0)
            report(&net, *codec, &before);
    }
    check(hvd_shutdown());
    return 0;
}
