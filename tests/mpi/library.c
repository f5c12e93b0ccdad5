#include "tests/mpi/library.h"

#include "tests/mpi/memory.h"
#include "tests/mpi/suite.h"
#include "tests/mpi/world.h"

#include <hvd_mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SETTINGS_TEXT = 512, MAX_SETTINGS = 16 };

static char in_force[SETTINGS_TEXT];
static struct {
    char *name, *value; /* NULL if it was unset */
} replaced[MAX_SETTINGS];
static int replaced_count;
static bool abandoned;

static void apply(const char *settings)
{
    char words[SETTINGS_TEXT], *rest = words;
    snprintf(words, sizeof words, "%s", settings);
    snprintf(in_force, sizeof in_force, "%s", settings);
    for (char *value; replaced_count < MAX_SETTINGS && (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");
        if (!value)
            continue;
        const char *old = getenv(name);
        replaced[replaced_count].name = strdup(name);
        replaced[replaced_count++].value = old ? strdup(old) : NULL;
        setenv(name, value, 1);
    }
}

static void restore(void)
{
    while (replaced_count > 0) {
        char *name = replaced[--replaced_count].name, *value = replaced[replaced_count].value;
        if (value)
            setenv(name, value, 1);
        else
            unsetenv(name);
        free(name);
        free(value);
    }
    in_force[0] = '\0';
}

void stop(void)
{
    if (hvd_rank() >= 0 && !abandoned)
        CHECK_OK(hvd_shutdown());
    restore();
}

void abandon(void)
{
    abandoned = true;
}

hvd_status try_start(const char *settings)
{
    return try_start_on(MPI_COMM_WORLD, settings);
}

hvd_status try_start_on(MPI_Comm comm, const char *settings)
{
    stop();
    apply(settings);
    /* Only hvd_init_comm starts again after a final error. */
    int running = 0;
    MPI_Initialized(&running);
    hvd_status status = running ? hvd_init_comm(comm) : hvd_init();
    if (status == HVD_OK)
        memory_attach();
    return status;
}

void start(const char *settings, ...)
{
    char text[SETTINGS_TEXT];
    va_list arguments;
    va_start(arguments, settings);
    vsnprintf(text, sizeof text, settings, arguments);
    va_end(arguments);
    CHECK_OK(try_start(text));
}

const char *library_settings(void)
{
    return in_force;
}

int library_nodes(void)
{
    return (int)world_sum(hvd_local_rank() == 0);
}

hvd_statistics library_stats(void)
{
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats(&stats));
    return stats;
}

hvd_codec_info library_describe(const char *codec, size_t count)
{
    hvd_codec_info info = {.size = sizeof info};
    CHECK_OK(hvd_codec_describe(codec, count, &info));
    return info;
}
