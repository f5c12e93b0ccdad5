/* The wait and test calls stay MPI's, but first make way for Halved's threads. None has more than
 * six arguments, all in registers, so one shape forwards them all. */
#include "src/dropin/make_way.h"
#include "src/preload/preload.h"

#include <stddef.h>

typedef __typeof__(hvd_internal_make_way) make_way_call;
typedef int any_call(void *a, void *b, void *c, void *d, void *e, void *f);

static void go_ahead(wait_kind which, int count, const void *requests, bool fortran)
{
    (void)which, (void)count, (void)requests, (void)fortran;
}

static make_way_call *make_way(void)
{
    static _Atomic(make_way_call *) known;
    make_way_call *found = atomic_load(&known);
    if (!found) {
        found = halveds_symbol("hvd_internal_make_way");
        found = found ? found : go_ahead;
        atomic_store(&known, found);
    }
    return found;
}

#define FORWARD(name, ...)                                                       \
    EXPORTED any_call name;                                                      \
    int name(void *a, void *b, void *c, void *d, void *e, void *f)               \
    {                                                                            \
        static route known;                                                      \
        make_way()(__VA_ARGS__);                                                 \
        return ((any_call *)route_to(&known, NULL, __func__))(a, b, c, d, e, f); \
    }

#define TEST(name) FORWARD(name, AWAITS_ANY, 0, NULL, false)
#define FORTRAN_WAIT(name) FORWARD(name, AWAITS_ALL, 1, a, true)
#define FORTRAN_WAIT_ALL(name) FORWARD(name, AWAITS_ALL, *(int *)a, b, true)
#define FORTRAN_WAIT_ANY(name) FORWARD(name, AWAITS_ANY, *(int *)a, b, true)

FORWARD(MPI_Wait, AWAITS_ALL, 1, a, false)
FORWARD(MPI_Waitall, AWAITS_ALL, (int)(intptr_t)a, b, false)
FORWARD(MPI_Waitany, AWAITS_ANY, (int)(intptr_t)a, b, false)
FORWARD(MPI_Waitsome, AWAITS_ANY, (int)(intptr_t)a, b, false)
TEST(MPI_Test)
TEST(MPI_Testall)
TEST(MPI_Testany)
TEST(MPI_Testsome)
TEST(MPI_Request_get_status)

EACH_SPELLING(FORTRAN_WAIT, mpi_wait, MPI_WAIT)
EACH_SPELLING(FORTRAN_WAIT_ALL, mpi_waitall, MPI_WAITALL)
EACH_SPELLING(FORTRAN_WAIT_ANY, mpi_waitany, MPI_WAITANY)
EACH_SPELLING(FORTRAN_WAIT_ANY, mpi_waitsome, MPI_WAITSOME)
EACH_SPELLING(TEST, mpi_test, MPI_TEST)
EACH_SPELLING(TEST, mpi_testall, MPI_TESTALL)
EACH_SPELLING(TEST, mpi_testany, MPI_TESTANY)
EACH_SPELLING(TEST, mpi_testsome, MPI_TESTSOME)
EACH_SPELLING(TEST, mpi_request_get_status, MPI_REQUEST_GET_STATUS)
