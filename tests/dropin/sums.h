/* Data whose sum is exact in any order, and checks that end the job. */
#ifndef TESTS_DROPIN_SUMS_H
#define TESTS_DROPIN_SUMS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { LARGE = (1 << 18) + 3 }; /* floats: enough for Halved to take an exact call between nodes */

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
void check(bool holds, const char *text, const char *file, int line);

/* This rank's part of the sum numbered `which`, as floats of `width` bytes; free() it. */
void *terms(MPI_Comm comm, size_t count, size_t width, int which);
/* The largest difference from that sum over all ranks of `comm`. */
double sum_error(MPI_Comm comm, const void *sum, size_t count, size_t width, int which);

typedef struct test_case {
    const char *name;
    void (*run)(void);
} test_case;

/* The main of a program that is called as: PROGRAM single|multiple CASE. */
int run_case(int argc, char **argv, const test_case *cases);

extern int world_rank, world_size;

#endif
