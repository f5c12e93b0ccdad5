/* The simulation's lock, dice and last words. */
#include "tests/sim/cuda/gpu.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int sim_lock(void)
{
    return pthread_mutex_lock(&lock);
}

void sim_unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

void sim_die(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "sim: %s\n", text);
    abort();
}

void *sim_zeroed(size_t bytes)
{
    void *made = calloc(1, bytes);
    if (!made)
        sim_die("no memory for %zu bytes", bytes);
    return made;
}

long sim_setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

bool sim_setting_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

void sim_dawdle_if_slow(const char *route)
{
    if (sim_setting_is("SIM_SLOW", route))
        usleep(50000);
}

unsigned sim_random(unsigned below)
{
    static uint64_t state;
    if (!state) /* ranks must not move in step */
        state = 1 + (uint64_t)sim_setting("SIM_SEED", 0) * 1024 +
                (uint64_t)sim_setting("OMPI_COMM_WORLD_RANK", sim_setting("PMI_RANK", 0));
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % below;
}
