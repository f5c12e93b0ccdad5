/* How waiting ranks keep an eye on one another.
 *
 * A rank that has waited long asks all others who has made its call; those that have answer, and
 * the rest are the missing. A rank that fails for good tells everyone, so nobody waits for it. */
#ifndef NET_MONITOR_H
#define NET_MONITOR_H

#include "src/net/checked.h"

#include <stdbool.h>

enum { MISSING_TEXT = 160 };

typedef struct failure_notice {
    uint64_t call;
    hvd_status status;
    char text[ERROR_TEXT];
} failure_notice;

typedef struct monitor {
    MPI_Comm comm;
    int rank, size;
    bool *answered; /* by rank, since the latest question */
    int *sent;      /* questions and answers, by rank */
    int received;   /* likewise, from all */
    int expected;   /* in all, once `counting` is complete */
    MPI_Request counting;
    uint64_t question; /* the latest, which MPI may still be sending */
    failure_notice ours, theirs;
    first_failure first; /* for waiter_fail_together, since MPI keeps it after a timeout */
} monitor;

hvd_status monitor_open(monitor *w, MPI_Comm comm, int rank, int size);
/* Collective, but neither blocks. They take in what is still on its way, so that the communicator
 * ends clean. */
hvd_status monitor_start_draining(monitor *w);
hvd_status monitor_drained(monitor *w, bool *done);
void monitor_close(monitor *w);

typedef struct listener {
    uint64_t call;     /* it fails if another rank has failed in or before this blocking call */
    uint64_t question; /* the one that it would ask itself */
    bool (*answers)(void *argument, uint64_t question);
    void *argument;
} listener;

hvd_status monitor_ask(monitor *w, uint64_t question);
/* Answers questions and takes in answers. *asker is the lowest rank that asked the listener's own
 * question, or INT_MAX. */
hvd_status monitor_listen(monitor *w, const listener *here, int *asker);
/* "ranks 2, 5", from the answers so far. */
void monitor_missing(const monitor *w, char *text, size_t size);
/* Passes on this thread's error, unless it came from another rank. `w` must then never be freed. */
void monitor_tell_failure(monitor *w, uint64_t call, hvd_status status);

#endif
