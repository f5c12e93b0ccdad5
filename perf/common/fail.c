#include "fail.h"

#include "launcher.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEAD_START_SECONDS = 3 };

void fail(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* Most errors strike every rank. Rank 0's exit ends the others before they repeat it. */
    int rank = launcher_rank();
    if (rank == 0) {
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    } else {
        sleep(HEAD_START_SECONDS);
        fprintf(stderr, "%s: rank %d: %s\n", program_invocation_short_name, rank, message);
    }
    exit(EXIT_FAILURE);
}

void require(hvd_status status)
{
    if (status != HVD_OK)
        fail("%s", hvd_last_error());
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail("no memory for %zu items of %zu bytes", count, size);
    return memory;
}

static void on_deadline(int signal_number)
{
    static const char message[] = "a test took longer than --timeout allows\n";
    (void)signal_number;
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(EXIT_FAILURE);
}

void set_deadline(int seconds)
{
    signal(SIGALRM, on_deadline);
    alarm((unsigned)seconds);
}
