/* Open MPI advances non-blocking file operations from any thread that is in MPI, and corrupts its
 * memory if another thread starts or completes one meanwhile. A program with a single thread never
 * meets that, so Halved's threads must leave those operations to the program's. */
#include "src/base/thread.h"
#include "src/preload/preload.h"

EXPORTED int mca_common_ompio_progress(void);

int mca_common_ompio_progress(void)
{
    static route known;
    return thread_is_halveds() ? 0 : ((int (*)(void))route_to(&known, __func__))();
}
