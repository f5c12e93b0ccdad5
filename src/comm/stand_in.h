/* A rank that has joined takes part in the others' calls with zeros. They tell it what each is. */
#ifndef COMM_STAND_IN_H
#define COMM_STAND_IN_H

#include "src/ops/operation.h"

enum { LONGEST_DESCRIBED_NAME = 4096 };

typedef struct description {
    size_t bytes; /* of it that matter */
    bool present; /* false from a rank that has joined */
    bool name_fits, blocking;
    request request; /* its pointers mean nothing */
    size_t rows;
    uint64_t key, order, arguments;
    char name[LONGEST_DESCRIBED_NAME + 1];
} description;

/* `op` is NULL on a rank that has joined. Returns the size to exchange. */
size_t description_open(description *d, const operation *op);
size_t description_merge(void *unused, const void *lower, const void *higher, void *out);
/* Whether zeros can stand in for a rank's part in this call. */
hvd_status description_verdict(const description *d);

/* BLOCKED while an earlier stand-in has the name. The others count on it, so a failure is final. */
progress stand_in_make(communicator *c, const description *d, operation **out);

#endif
