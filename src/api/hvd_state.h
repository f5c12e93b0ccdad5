/* What the calls that save and restore codec state share. Both are for comm_locally's work. */
#ifndef API_HVD_STATE_H
#define API_HVD_STATE_H

#include "src/api/lookup.h"
#include "src/state/archive.h"

/* Lists the state of `c` and of the sets after it, or `only` that of one name of `c`. It refuses
 * state that a call is using, or that a final error has left half updated. Close the archive even
 * if this fails. */
hvd_status state_open_archive(archive *a, communicator *c, const char *only);
void state_close_archive(archive *a);

#endif
