/* What a report learns of the job: its settings, its command, its link, and the other ranks' calls.
 */
#ifndef DROPIN_REPORT_JOB_H
#define DROPIN_REPORT_JOB_H

#include "src/dropin/report.h"

/* For a report that is still zeroed. */
void report_open(report *r, const settings *s);

/* Both are collective over Halved's copy of MPI_COMM_WORLD, and false after an error. Only rank 0
 * gets `all`. */
bool report_learn_link(communicator *world, report *r);
bool report_add_up(communicator *world, const report *mine, report *all);

#endif
