/* Open MPI advances non-blocking file operations from any thread that is in MPI, and corrupts its
 * memory if another thread starts or completes one meanwhile. A program with a single thread never
 * meets that, so Halved's threads must leave those operations to the program's. */
#include "src/preload/preload.h"

#include <string.h>
#include <sys/prctl.h>

static bool is_halved_thread(void)
{
    static _Thread_local char name[16];
    if (!*name)
        prctl(PR_GET_NAME, name);
    return strncmp(name, "hvd ", 4) == 0;
}

EXPORTED int mca_common_ompio_progress(void);

int mca_common_ompio_progress(void)
{
    static route known;
    return is_halved_thread() ? 0 : ((int (*)(void))route_to(&known, NULL, __func__))();
}
