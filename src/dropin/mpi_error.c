#include "src/dropin/mpi_error.h"

#include "src/base/error.h"

#include <pthread.h>
#include <stdio.h>

static int class_of(hvd_status status)
{
    if (status == HVD_ERR_ARGUMENT || status == HVD_ERR_MISMATCH)
        return MPI_ERR_ARG;
    return status == HVD_ERR_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

int mpi_error_code(hvd_status status)
{
    /* MPI has few codes to give and never takes one back, so each status reuses its own. */
    static int codes[HVD_ERR_DEVICE + 1];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (status == HVD_OK)
        return MPI_SUCCESS;
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "halved: %.*s", (int)sizeof text - 10, hvd_last_error());

    pthread_mutex_lock(&lock);
    int code = codes[status];
    if (code || PMPI_Add_error_code(class_of(status), &code) == MPI_SUCCESS) {
        codes[status] = code;
        PMPI_Add_error_string(code, text);
    } else {
        code = class_of(status);
    }
    pthread_mutex_unlock(&lock);
    return code;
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
