#include "tests/dropin/sums.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int world_rank, world_size;

void check(bool holds, const char *text, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "rank %d: %s:%d: not so: %s\n", world_rank, file, line, text);
        _Exit(1);
    }
}

static int pattern(size_t i, int which)
{
    return (int)((i * 7 + (size_t)which) % 251) - 125;
}

void *terms(MPI_Comm comm, size_t count, size_t width, int which)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    void *made = malloc(count * width + 1);
    if (!made)
        abort();
    for (size_t i = 0; i < count; i++) {
        if (width == sizeof(float))
            ((float *)made)[i] = (float)(pattern(i, which) * (rank + 1));
        else
            ((double *)made)[i] = pattern(i, which) * (rank + 1);
    }
    return made;
}

double sum_error(MPI_Comm comm, const void *sum, size_t count, size_t width, int which)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    int weight = size * (size + 1) / 2;
    double worst = 0;
    for (size_t i = 0; i < count && !isnan(worst); i++) {
        double got = width == sizeof(float) ? ((const float *)sum)[i] : ((const double *)sum)[i];
        double error = fabs(got - pattern(i, which) * weight);
        worst = error <= worst ? worst : error;
    }
    return worst;
}

int run_case(int argc, char **argv, const test_case *cases)
{
    CHECK(argc == 3);
    while (cases->name && strcmp(cases->name, argv[2]) != 0)
        cases++;
    if (!cases->name)
        return 2;
    int level = MPI_THREAD_MULTIPLE;
    if (strcmp(argv[1], "multiple") == 0)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    else
        MPI_Init(NULL, NULL);
    CHECK(level == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    cases->run();
    return MPI_Finalize();
}
