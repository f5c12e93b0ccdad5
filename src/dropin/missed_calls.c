#include "src/dropin/missed_calls.h"

#include "src/base/error.h"
#include "src/dropin/datatype.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

atomic_bool calls_intercepted[SUM_FORMS];
static atomic_bool noted[SUM_FORMS];
static pid_t owner; /* a forked child inherits the exit handlers */

static void warn_if_missed(void)
{
    static const char *const names[SUM_FORMS] = {"MPI_Allreduce", "MPI_Iallreduce"};
    for (int form = 0; form < SUM_FORMS && getpid() == owner; form++)
        if (noted[form] && !calls_intercepted[form])
            warning("no %s reached Halved, so no codec or report covered those sums: they came as "
                    "P%s, as from a profiler that is linked statically or preloaded first. Link it "
                    "as a shared library, or put it after libhvd_preload.so in LD_PRELOAD",
                    names[form], names[form]);
}

static void warn_at_exit(void)
{
    owner = getpid();
    atexit(warn_if_missed);
}

/* Only sums of floats count, since MPI and Halved's set-up make none of their own. Only rank 0 of
 * the communicator notes the call, so that the warning is not repeated by every rank. */
bool hvd_internal_note_missed_call(sum_form form, uintptr_t datatype, uintptr_t op, uintptr_t comm)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (calls_intercepted[form])
        return true;
    hvd_type type;
    int rank = 0;
    // NOLINTBEGIN(performance-no-int-to-ptr): Open MPI's handles are pointers
    if ((MPI_Op)op != MPI_SUM || !datatype_floats((MPI_Datatype)datatype, &type) ||
        PMPI_Comm_rank((MPI_Comm)comm, &rank) != MPI_SUCCESS || rank != 0)
        return false;
    // NOLINTEND(performance-no-int-to-ptr)
    noted[form] = true;
    pthread_once(&once, warn_at_exit);
    return true;
}
