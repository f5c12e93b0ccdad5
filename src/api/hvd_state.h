/* What the calls on codec state share. */
#ifndef API_HVD_STATE_H
#define API_HVD_STATE_H

#include "src/api/current.h"
#include "src/state/archive.h"

/* A final error leaves state half updated. This and the archive need comm_locally. */
hvd_status state_check_sound(const communicator *c);

/* Lists all this rank's sets, if they are sound and idle. state_close_archive always follows. */
hvd_status state_open_archive(archive *a);
void state_close_archive(archive *a);

/* The communicator and the name that `options` pick: "" if they have none. */
hvd_status state_pick(const hvd_options *options, communicator **c, const char **name);

#endif
