/* How a context comes by its profiles. Both calls are collective and blocking, fail on all ranks or
 * none, and give all ranks the same bytes. */
#ifndef PLANNER_BRIEFING_H
#define PLANNER_BRIEFING_H

#include "src/profile/survey.h"

/* What HVD_PROFILE and HVD_LINK say, and fixed assumptions for the rest. */
hvd_status briefing_stated(MPI_Comm comm, const settings *s, profile *out);

/* For several nodes. Measures, unless some rank's process has done so before. */
hvd_status briefing_measured(watch *ranks, const topology *found, const settings *s, profile *out);

#endif
