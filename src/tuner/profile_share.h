/* How the ranks of a communicator get the same profiles. Both calls are collective and blocking,
 * fail on all ranks or none, and give all ranks the same bytes. */
#ifndef TUNER_PROFILE_SHARE_H
#define TUNER_PROFILE_SHARE_H

#include "src/tuner/survey.h"

/* What HVD_PROFILE and HVD_LINK say, and fixed assumptions for the rest. */
hvd_status profile_stated(net_comm comm, const settings *s, profile *out);

/* For several nodes. Measures, unless some rank's process has done so before. */
hvd_status profile_measured(monitor *ranks, const topology *found, const settings *s, profile *out);

#endif
