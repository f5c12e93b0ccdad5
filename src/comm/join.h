/* A rank that has joined takes part in the others' calls with zeros, by a task that stands in for
 * its own. It has not made those calls, so the other ranks describe each to it. */
#ifndef COMM_JOIN_H
#define COMM_JOIN_H

#include "src/comm/task.h"

enum { LONGEST_DESCRIBED_NAME = 4096 };

typedef struct description {
    size_t bytes; /* of it that are in use */
    bool present; /* false from a rank that has joined */
    bool name_fits, blocking;
    request request; /* its pointers mean nothing */
    size_t rows;
    uint64_t key, order, arguments;
    char name[LONGEST_DESCRIBED_NAME + 1];
} description;

/* `t` is NULL on a rank that has joined. Returns the size to exchange. */
size_t description_open(description *d, const task *t);
size_t description_merge(void *unused, const void *lower, const void *higher, void *out);
/* Refuses a call in which zeros cannot stand in for a rank's part. */
hvd_status description_check(const description *d);

/* BLOCKED while an earlier stand-in has the name. The others count on it, so a failure is final. */
progress stand_in_make(communicator *c, const description *d, task **out);

#endif
