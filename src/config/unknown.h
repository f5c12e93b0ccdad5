/* HVD_ names in the environment that are no setting, and most likely a slip. */
#ifndef CONFIG_UNKNOWN_H
#define CONFIG_UNKNOWN_H

#include "src/net/net.h"

enum { SETTING_NAME = 64 }; /* longer names are cut */

/* The setting whose name is most like `name`. */
const char *setting_nearest(const char *name);

/* Collective and blocking. One rank warns of each unknown name, whichever ranks have it, and a
 * process that has been through this with such a name does not bring one up again. */
hvd_status settings_warn_of_unknown(net_comm comm);

#endif
