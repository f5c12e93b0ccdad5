/* A plain MPI program that knows nothing of Halved. It makes a known set of calls, and prints a
 * hash of all results, and the errors of its large sums against sums that it works out itself. */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 16, ROUNDS = 6, SMALL_CALLS = 5 };

static double input[COUNT], output[COUNT];
static int rank, size;
static uint64_t hash;

/* Each round is twice the one before, so that an error tells which round it came from. */
static double value(int of_rank, int round, int i)
{
    return ldexp(sin(0.37 * i * (of_rank + 1) + round), round);
}

static void absorb(const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
}

static void large_sum(int round, int in_place, double *largest, double *nmse)
{
    for (int i = 0; i < COUNT; i++)
        input[i] = output[i] = value(rank, round, i);
    MPI_Allreduce(in_place ? MPI_IN_PLACE : input, output, COUNT, MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
    absorb(output, sizeof output);
    absorb(input, sizeof input);

    double error = 0, energy = 0;
    for (int i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int other = 0; other < size; other++)
            sum += value(other, round, i);
        *largest = fmax(*largest, fabs(output[i] - sum));
        error += (output[i] - sum) * (output[i] - sum);
        energy += sum * sum;
    }
    *nmse = error / energy;
}

/* sums in-place|apart [fork] */
int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < SMALL_CALLS; i++) {
        int one = 1;
        MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        absorb(&one, sizeof one);
    }
    double largest[ROUNDS] = {0}, nmse[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        large_sum(round, strcmp(argv[1], "in-place") == 0, &largest[round], &nmse[round]);
    MPI_Finalize();

    if (argc > 2) {
        if (fork() == 0)
            exit(EXIT_SUCCESS);
        wait(NULL);
    }
    for (int round = 0; round < ROUNDS && rank == 0; round++)
        printf("call %d: %.3e %.3e\n", round + 1, nmse[round], largest[round]);
    if (rank == 0)
        printf("hash %016llx\n", (unsigned long long)hash);
    return 0;
}
