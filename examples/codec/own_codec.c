/* Registers the codec in absmax.c, and shows what the library's feedback adds to it.
 *
 *     HVD_SELECTIVE=0 mpirun -np 2 build/bin/own_codec
 *
 * It averages the same vector many times. Without feedback every result has the same error. With
 * it, each call makes up for the one before, and their mean closes in on the truth. */
#include <hvd.h>
#include <hvd_codec.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const hvd_codec absmax_codec;

enum { COUNT = 1 << 16, STEPS = 50 };
static float input[COUNT], exact[COUNT], result[COUNT], mean[COUNT];

static void check(hvd_status status)
{
    if (status != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        exit(EXIT_FAILURE);
    }
}

static void show(const char *codec)
{
    for (int step = 1; step <= STEPS; step++) {
        check(hvd_allreduce(input, result, COUNT, HVD_FLOAT32, HVD_AVERAGE,
                            HVD_OPTIONS(.codec = codec, .name = codec)));
        for (int i = 0; i < COUNT; i++)
            mean[i] = step == 1 ? result[i] : mean[i] + (result[i] - mean[i]) / (float)step;
    }
    double error = 0, energy = 0;
    for (int i = 0; i < COUNT; i++) {
        error += (mean[i] - exact[i]) * (mean[i] - exact[i]);
        energy += exact[i] * exact[i];
    }
    hvd_statistics latest = HVD_STATISTICS_INIT;
    check(hvd_stats(&latest));
    if (hvd_rank() == 0 && latest.bypassed)
        printf("%s was bypassed: %s\n", codec, latest.bypassed);
    else if (hvd_rank() == 0)
        printf("%-20s relative squared error of the mean %.6f\n", codec, error / energy);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        puts("usage: HVD_SELECTIVE=0 mpirun -np 2 own_codec\n"
             "Shows the error of the codec in absmax.c, with feedback and without.");
        return strcmp(argv[1], "--help") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    check(hvd_codec_register(&absmax_codec));
    check(hvd_init());
    srand48(hvd_rank());
    for (int i = 0; i < COUNT; i++)
        input[i] = (float)(drand48() - 0.5);
    check(
        hvd_allreduce(input, exact, COUNT, HVD_FLOAT32, HVD_AVERAGE, HVD_OPTIONS(.codec = "none")));
    show("absmax:3,feedback=0");
    show("absmax:3");
    check(hvd_shutdown());
    return 0;
}
