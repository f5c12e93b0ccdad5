/* How a benchmark gives up. */
#ifndef PERF_FAIL_H
#define PERF_FAIL_H

#include <hvd.h>

/* Prints the message and exits with status 1, on which the launcher ends the job. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Fails with Halved's own message unless the status is HVD_OK. */
void require(hvd_status status);

/* calloc that fails with a message, and never gives NULL. */
void *allocate(size_t count, size_t size);

/* Fails unless called again within that many seconds; 0 cancels. */
void set_deadline(int seconds);

#endif
