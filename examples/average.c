/* Averages a vector over all ranks, exactly and then at 4 bits a value, and shows the trade.
 *
 *     HVD_SELECTIVE=0 mpirun -np 2 build/bin/average
 *
 * Without that setting, ranks on one machine share memory and Halved has no reason to compress. */
#include <hvd.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 << 20 };
static float gradient[COUNT], exact[COUNT];

static void check(hvd_status status)
{
    if (status != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        puts("usage: mpirun -np 2 average\n"
             "Averages a vector exactly and with q4. On one machine, set HVD_SELECTIVE=0.");
        return strcmp(argv[1], "--help") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    check(hvd_init());
    srand48(hvd_rank());
    for (int i = 0; i < COUNT; i++)
        gradient[i] = (float)(drand48() - 0.5);

    hvd_statistics first = HVD_STATISTICS_INIT, both = HVD_STATISTICS_INIT;
    check(hvd_allreduce(gradient, exact, COUNT, HVD_FLOAT32, HVD_AVERAGE,
                        HVD_OPTIONS(.codec = "none")));
    check(hvd_stats(&first));
    check(hvd_allreduce(gradient, gradient, COUNT, HVD_FLOAT32, HVD_AVERAGE,
                        HVD_OPTIONS(.codec = "q4")));
    check(hvd_stats(&both));

    double error = 0, energy = 0;
    for (int i = 0; i < COUNT; i++) {
        error += (gradient[i] - exact[i]) * (gradient[i] - exact[i]);
        energy += exact[i] * exact[i];
    }
    if (hvd_rank() == 0) {
        printf("exact: sent %" PRIu64 " bytes\n", first.wire_bytes);
        printf("q4:    sent %" PRIu64 " bytes, relative squared error %.4f\n",
               both.wire_bytes - first.wire_bytes, error / energy);
        if (both.bypassed)
            printf("q4 was bypassed: %s\n", both.bypassed);
    }
    check(hvd_shutdown());
    return 0;
}
