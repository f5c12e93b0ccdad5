#include "timing.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double cpu_seconds(void)
{
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_until(double deadline)
{
    time_t whole = (time_t)deadline;
    struct timespec time = {whole, (long)((deadline - (double)whole) * 1e9)};
    while (now() < deadline &&
           clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_samples(double *samples, int count)
{
    qsort(samples, (size_t)count, sizeof *samples, by_value);
}

double median(double *samples, int count)
{
    sort_samples(samples, count);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}
