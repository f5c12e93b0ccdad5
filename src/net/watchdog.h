/* The stall warning and the timeout while communicators are being made or ended. Ranks cannot ask
 * one another who is missing then, and some of MPI's calls have no non-blocking form. */
#ifndef NET_WATCHDOG_H
#define NET_WATCHDOG_H

#include "src/net/net.h"

typedef struct time_limits {
    double warning, timeout; /* in seconds, or 0 for never */
} time_limits;

/* Starting MPI or making communicators takes time even when no rank is late, so very short limits
 * are raised for such work. */
time_limits time_limits_for_work(time_limits stated);

typedef struct watchdog {
    const char *what; /* follows "after 60 s, " in a message */
    time_limits limits;
    double began;
    bool warned;
    /* Unless NULL, watchdog_run calls this now and then, if MPI allows that. */
    void (*meanwhile)(void);
} watchdog;

watchdog watchdog_start(const char *what, time_limits limits);

/* For a loop that polls: pauses, warns once it is time to, and at last gives HVD_ERR_TIMEOUT. */
hvd_status watchdog_pause(watchdog *w);
hvd_status watchdog_wait(watchdog *w, net_request *request);

/* Runs `work`, which may block in MPI, while another thread keeps the time. Nothing can bring the
 * caller back from MPI, so at the timeout that thread prints the error and ends the process. */
hvd_status watchdog_guard(watchdog *w, hvd_status (*work)(void *state), void *state);

/* The same, except under MPI_THREAD_MULTIPLE. There the work runs on a thread of its own, with a
 * copy of `state` that is copied back, and the timeout is returned. The work may then still be
 * running, so whatever `state` points to must never be freed or used again. */
hvd_status watchdog_run(watchdog *w, hvd_status (*work)(void *state), void *state, size_t bytes);

#endif
