/* The wait and test calls go on to MPI, but first yield to Halved's threads, and tell Halved if
 * they complete an MPI_Comm_idup. None has more than six arguments, all in registers, so one shape
 * forwards them all. */
#include "src/dropin/idups.h"
#include "src/dropin/yield.h"
#include "src/preload/preload.h"

#include <pthread.h>
#include <stddef.h>

typedef int any_call(void *a, void *b, void *c, void *d, void *e, void *f);

/* All are NULL where Halved cannot be used. */
static __typeof__(hvd_internal_yield_to_workers) *yield_to_workers;
static __typeof__(hvd_internal_idups_awaited) *idups_awaited;
static __typeof__(hvd_internal_idups_collect) *idups_collect;
static atomic_bool looked_up;

static void look_up(void)
{
    yield_to_workers = halved_symbol("hvd_internal_yield_to_workers");
    idups_awaited = halved_symbol("hvd_internal_idups_awaited");
    idups_collect = halved_symbol("hvd_internal_idups_collect");
    looked_up = true;
}

/* Returns whether an MPI_Comm_idup is among the requests. */
static bool before_waiting(wait_kind which, int count, const void *requests, bool fortran)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!looked_up)
        pthread_once(&once, look_up);
    if (yield_to_workers)
        yield_to_workers(which, count, requests, fortran);
    return idups_awaited && idups_awaited(count, requests, fortran);
}

#define FORWARD(name, which, count, requests, fortran)                               \
    EXPORTED any_call name;                                                          \
    int name(void *a, void *b, void *c, void *d, void *e, void *f)                   \
    {                                                                                \
        static route known;                                                          \
        bool has_idups = before_waiting(which, count, requests, fortran);            \
        int code = ((any_call *)route_to(&known, NULL, __func__))(a, b, c, d, e, f); \
        if (has_idups)                                                               \
            idups_collect(requests, fortran);                                        \
        return code;                                                                 \
    }

#define GET_STATUS(name) FORWARD(name, AWAITS_NONE, 0, NULL, false)
#define FORTRAN_WAIT(name) FORWARD(name, AWAITS_ALL, 1, a, true)
#define FORTRAN_WAIT_ALL(name) FORWARD(name, AWAITS_ALL, *(int *)a, b, true)
#define FORTRAN_WAIT_ANY(name) FORWARD(name, AWAITS_ANY, *(int *)a, b, true)
#define FORTRAN_TEST(name) FORWARD(name, AWAITS_NONE, 1, a, true)
#define FORTRAN_TEST_MANY(name) FORWARD(name, AWAITS_NONE, *(int *)a, b, true)

FORWARD(MPI_Wait, AWAITS_ALL, 1, a, false)
FORWARD(MPI_Waitall, AWAITS_ALL, (int)(intptr_t)a, b, false)
FORWARD(MPI_Waitany, AWAITS_ANY, (int)(intptr_t)a, b, false)
FORWARD(MPI_Waitsome, AWAITS_ANY, (int)(intptr_t)a, b, false)
FORWARD(MPI_Test, AWAITS_NONE, 1, a, false)
FORWARD(MPI_Testall, AWAITS_NONE, (int)(intptr_t)a, b, false)
FORWARD(MPI_Testany, AWAITS_NONE, (int)(intptr_t)a, b, false)
FORWARD(MPI_Testsome, AWAITS_NONE, (int)(intptr_t)a, b, false)
GET_STATUS(MPI_Request_get_status)

EACH_SPELLING(FORTRAN_WAIT, mpi_wait, MPI_WAIT)
EACH_SPELLING(FORTRAN_WAIT_ALL, mpi_waitall, MPI_WAITALL)
EACH_SPELLING(FORTRAN_WAIT_ANY, mpi_waitany, MPI_WAITANY)
EACH_SPELLING(FORTRAN_WAIT_ANY, mpi_waitsome, MPI_WAITSOME)
EACH_SPELLING(FORTRAN_TEST, mpi_test, MPI_TEST)
EACH_SPELLING(FORTRAN_TEST_MANY, mpi_testall, MPI_TESTALL)
EACH_SPELLING(FORTRAN_TEST_MANY, mpi_testany, MPI_TESTANY)
EACH_SPELLING(FORTRAN_TEST_MANY, mpi_testsome, MPI_TESTSOME)
EACH_SPELLING(GET_STATUS, mpi_request_get_status, MPI_REQUEST_GET_STATUS)
