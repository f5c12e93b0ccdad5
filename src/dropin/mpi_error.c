#include "src/dropin/mpi_error.h"

#include "src/base/error.h"

#include <pthread.h>
#include <stdio.h>

/* MPI has few codes to give and never takes one back, so each status reuses its own. The class is
 * new too, since MPICH 4.0 gives an unrelated text for a code added to a standard class. */
static int code_for(hvd_status status)
{
    static int class, codes[HVD_ERR_FILE + 1];
    if (!class && PMPI_Add_error_class(&class) != MPI_SUCCESS)
        class = 0;
    if (class && !codes[status] && PMPI_Add_error_code(class, &codes[status]) != MPI_SUCCESS)
        codes[status] = 0;
    return codes[status];
}

int mpi_error_code(hvd_status status)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (status == HVD_OK)
        return MPI_SUCCESS;
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "halved: %.*s", (int)sizeof text - 10, hvd_last_error());

    pthread_mutex_lock(&lock);
    int code = code_for(status);
    if (code)
        PMPI_Add_error_string(code, text);
    pthread_mutex_unlock(&lock);
    return code ? code : MPI_ERR_OTHER;
}

int mpi_error_raise(MPI_Comm comm, hvd_status status)
{
    if (status == HVD_OK)
        return MPI_SUCCESS;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (PMPI_Comm_get_errhandler(comm, &handler) == MPI_SUCCESS) {
        /* A launcher may end the job before it has passed on MPI's own message. */
        if (handler == MPI_ERRORS_ARE_FATAL)
            warning("the call fails: %s", hvd_last_error());
        PMPI_Errhandler_free(&handler);
    }
    int code = mpi_error_code(status);
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}
