/* The direct schedule with summation servers, which own parts but have no data.
 *
 * Members and parts are the workers, and then the servers. The parts are weighted so that all links
 * are equally busy: of N workers and k servers, a worker's weighs N - k and a server's 2(N - 1).
 * From k = N on, the servers own everything. The rules in schedule.h hold; a server's `own` data is
 * zeros, and is no term of the sum. There must be two workers or more. */
#ifndef COLLECTIVES_SERVED_H
#define COLLECTIVES_SERVED_H

#include "collectives/schedule.h"

#include <stddef.h>

typedef struct service {
    int workers, servers;
} service;

int served_steps(service s, int member);
step served_step(service s, int member, int index);

/* How many of `units` lie before `part`, which may be one past the last. */
size_t served_before(service s, size_t units, int part);

/* Of the data, for all servers together. */
double served_share(service s);

#endif
