/* The sentences that open a report: where the time went, and what Halved can do about it. */
#ifndef DROPIN_VERDICT_H
#define DROPIN_VERDICT_H

#include "src/dropin/report.h"

enum { SENTENCE = 512 };

typedef struct verdict {
    char time[SENTENCE];   /* in MPI, and in which calls */
    char answer[SENTENCE]; /* what Halved saved or would save, or why it cannot */
    char link[SENTENCE];   /* empty if nothing is known of it */
    char advice[SENTENCE]; /* what to do next, or empty */
    char command[sizeof "hvd run " + SENTENCE + COMMAND_TEXT]; /* for that, or empty */
    enum { CANNOT_HELP, MAY_HELP, WOULD_HELP, HELPED, DID_NOT_HELP } finding;
    double mpi_seconds, saved_seconds; /* means of the ranks */
} verdict;

/* The report must be sorted. */
void verdict_reach(const report *r, verdict *out);

#endif
