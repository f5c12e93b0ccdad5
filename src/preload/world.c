/* What follows any binding's MPI_Init. */
#include "src/dropin/prepare_world.h"
#include "src/preload/preload.h"

int prepare_world(void)
{
    /* A Fortran binding may call the C one, and only the inner of the two may wait for others. */
    static bool done;
    if (done)
        return 0;
    done = true;
    __typeof__(hvd_internal_prepare_world) *prepare = halved_symbol("hvd_internal_prepare_world");
    return prepare ? prepare() : 0;
}
