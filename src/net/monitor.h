/* How waiting ranks find out which ranks are missing, and which have failed.
 *
 * A rank that has waited long asks all others who has made its call; those that have answer, and
 * the rest are the missing. A rank that fails for good tells everyone, so nobody waits for it. */
#ifndef NET_MONITOR_H
#define NET_MONITOR_H

#include "src/net/net.h"

enum { MISSING_TEXT = 160 };

typedef struct failure_notice {
    uint64_t call;
    saved_error error;
} failure_notice;

typedef struct monitor {
    net_comm comm;
    bool *answered; /* by rank, since the latest question */
    int *sent;      /* questions and answers, by rank */
    int received;   /* of those, from all ranks */
    int expected;   /* in all, once `counting` is complete */
    net_request counting;
    uint64_t question; /* the latest, which MPI may still be sending */
    failure_notice ours, theirs;
    /* For waiter_fail_together, since MPI keeps its buffers after a timeout. */
    int first_failed;
    saved_error first_error;
} monitor;

hvd_status monitor_open(monitor *m, net_comm comm);
/* These two receive the questions and answers that are still on their way, so that the communicator
 * can be freed. They are collective, but neither blocks. */
hvd_status monitor_start_draining(monitor *m);
hvd_status monitor_drained(monitor *m, bool *done);
void monitor_close(monitor *m);

/* How a waiting rank answers the others. */
typedef struct listener {
    uint64_t call;     /* it fails if another rank has failed in or before this blocking call */
    uint64_t question; /* the one that it would ask itself */
    bool (*answers)(void *argument, uint64_t question);
    void *argument;
} listener;

hvd_status monitor_ask(monitor *m, uint64_t question);
/* Answers questions and takes in answers. *asker is the lowest rank that asked the listener's own
 * question, or INT_MAX. */
hvd_status monitor_listen(monitor *m, const listener *here, int *asker);
/* "ranks 2, 5", from the answers so far. */
void monitor_missing(const monitor *m, char *text, size_t size);
/* Passes on this thread's error, unless it came from another rank. `m` must then never be freed. */
void monitor_tell_failure(monitor *m, uint64_t call, hvd_status status);

#endif
