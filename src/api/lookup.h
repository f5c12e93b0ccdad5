/* The communicators that the calls of hvd.h mean. */
#ifndef API_LOOKUP_H
#define API_LOOKUP_H

#include "src/comm/comm.h"

/* HVD_ERR_STATE outside hvd_init .. hvd_shutdown. */
hvd_status lookup_default(communicator **out);
/* That of the options' process set. The options may be NULL. */
hvd_status lookup_communicator(const hvd_options *options, communicator **out);
/* The same, with the options' name, or "" if they have none. It refuses unreadable options. */
hvd_status lookup_name(const hvd_options *options, communicator **out, const char **name);

#endif
