#include "src/dropin/missed_calls.h"

#include "src/base/error.h"
#include "src/dropin/datatype.h"
#include "src/dropin/mpi_call.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

atomic_bool allreduces_intercepted[CALL_FORMS];
static atomic_bool noted[CALL_FORMS];
static pid_t owner; /* a forked child inherits the exit handlers */

static void warn_if_missed(void)
{
    for (call_form form = 0; form < CALL_FORMS && getpid() == owner; form++) {
        const char *name = mpi_call_name((call_identity){KIND_ALLREDUCE, form, false});
        if (noted[form] && !allreduces_intercepted[form])
            warning("no %s reached Halved, so no codec or report covered those sums: they came as "
                    "P%s, as from a profiler that is linked statically or preloaded first. Link it "
                    "as a shared library, or put it after libhvd_preload.so in LD_PRELOAD",
                    name, name);
    }
}

static void warn_at_exit(void)
{
    owner = getpid();
    atexit(warn_if_missed);
}

/* Only sums of floats count, since MPI and Halved's set-up make none of their own. Only rank 0 of
 * the communicator notes the call, so that the warning is not repeated by every rank. */
void note_missed_call(call_identity is, const mpi_word *arguments)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (is.kind != KIND_ALLREDUCE || allreduces_intercepted[is.form] || noted[is.form])
        return;
    mpi_call m;
    mpi_call_read(is, arguments, &m);
    int rank = 0;
    if (m.op != MPI_SUM || !datatype_floats(m.recv.type, &m.type) ||
        PMPI_Comm_rank(m.comm, &rank) != MPI_SUCCESS || rank != 0)
        return;
    noted[is.form] = true;
    pthread_once(&once, warn_at_exit);
}
