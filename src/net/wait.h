/* The stall warning and the timeout, for every wait for other ranks once a monitor is open. */
#ifndef NET_WAIT_H
#define NET_WAIT_H

#include "src/net/monitor.h"

/* A monitor asks the other ranks whether they have a call. Its question is the key of an
 * asynchronous call, which is odd, or one of these. */
enum { ANY_BLOCKING_CALL = 0, ANY_CALL = 2 };

/* In seconds: how long a wait lasts before it first listens to other ranks, and between checks. */
#define FIRST_CHECK 0.01
#define NEXT_CHECK 0.002

/* The state of one long wait. Its other times are in seconds since it began. */
typedef struct stall {
    double began;
    bool listened;
    double others_asked;                         /* when another rank last asked, or 0 */
    double asked_for_warning, asked_for_timeout; /* when this rank asked */
    bool warned;
} stall;

/* What a rank is waiting for. */
typedef struct pending_wait {
    listener listener;
    double since;
    double warning, timeout; /* in seconds, or 0 for never */
    /* Gets the listener's argument. */
    void (*describe)(void *argument, double waited, char text[ERROR_TEXT]);
} pending_wait;

/* One check, which never blocks. It answers other ranks, and warns if it is time. An error is
 * final: it is the timeout, or another rank's failure. */
hvd_status stall_check(stall *s, monitor *m, const pending_wait *late, double now);

/* ---- Waits that block, for work outside progress ------------------------------------------- */

/* After a timeout MPI keeps a request's buffers, so they must not be on the stack or be freed. */
typedef struct waiter {
    monitor *monitor; /* its communicator is the one to use */
    const char *what;
    double warning, timeout;
    bool sleeps; /* at once, to leave the core to other ranks */

    double since, next_check;
    stall stall;
    net_request request;
} waiter;

/* For a loop of the caller's own, these start the clock, and check it after an empty poll. */
void waiter_begin(waiter *w);
hvd_status waiter_check(waiter *w);

/* Waits for w->request. `started` is what the function that started it returned. */
hvd_status waiter_complete(waiter *w, hvd_status started);

/* The collectives of net.h, on the monitor's communicator. */
hvd_status waiter_barrier(waiter *w);
hvd_status waiter_allgather(waiter *w, void *all, size_t bytes_each);
hvd_status waiter_allreduce(waiter *w, void *values, int count, net_reduction how);
hvd_status waiter_broadcast(waiter *w, void *data, size_t bytes, int root);
/* As fail_together. A final error is returned at once. */
hvd_status waiter_fail_together(waiter *w, hvd_status mine);

#endif
