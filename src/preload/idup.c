/* MPI_Comm_idup goes on to MPI, but Halved makes no communicator of its own while one is pending.
 * The Fortran bindings and profilers come by the PMPI_ names. */
#include "src/dropin/idups.h"
#include "src/preload/preload.h"

#include <stddef.h>

static int reported(int code, const void *request)
{
    __typeof__(hvd_internal_idup_started) *started = halved_symbol("hvd_internal_idup_started");
    if (code == 0 && started)
        started(request);
    return code;
}

#define REPORT(name, parameters, arguments)                                         \
    EXPORTED int name(parameters);                                                  \
    int name(parameters)                                                            \
    {                                                                               \
        static route known;                                                         \
        __typeof__(name) *next = (__typeof__(name) *)route_to(&known, NULL, #name); \
        return reported(next(arguments), request);                                  \
    }

#define PLAIN handle comm, void *newcomm, void *request
#define PLAIN_ARGUMENTS comm, newcomm, request
REPORT(MPI_Comm_idup, PLAIN, PLAIN_ARGUMENTS)
REPORT(PMPI_Comm_idup, PLAIN, PLAIN_ARGUMENTS)

#ifdef HAVE_IDUP_WITH_INFO
#define WITH_INFO handle comm, handle info, void *newcomm, void *request
#define WITH_INFO_ARGUMENTS comm, info, newcomm, request
REPORT(MPI_Comm_idup_with_info, WITH_INFO, WITH_INFO_ARGUMENTS)
REPORT(PMPI_Comm_idup_with_info, WITH_INFO, WITH_INFO_ARGUMENTS)
#endif
