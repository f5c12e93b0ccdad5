/* One rank's settings, and where each came from. Nothing here is collective. */
#ifndef CONFIG_VALUES_H
#define CONFIG_VALUES_H

#include "src/config/table.h"

enum { BY_DEFAULT = -1 };

/* settings.values has one for each row of the table. */
typedef struct setting_value {
    char *typed, *canonical;
    int rank;      /* whose environment gave it, or BY_DEFAULT */
    bool borrowed; /* from Horovod's variable, unless it is the default */
} setting_value;

/* Reads this process's environment. `out` needs settings_free even after a failure. */
hvd_status settings_read(int rank, settings *out);

/* Reads Horovod's variables for the settings that are still unset. */
hvd_status settings_borrow(int rank, settings *mine);

/* Takes the value that `rank` has for a setting that is unset here. If it is set here too, the two
 * must be equal. */
hvd_status settings_adopt(settings *mine, int row, const char *typed, int rank);

#endif
