#include "src/dropin/datatype.h"

#include <stdbool.h>

/* An MPI may leave the sized Fortran types undefined, or define them as MPI_DATATYPE_NULL. */
static bool is_real(MPI_Datatype t)
{
#if defined(MPI_REAL4) && defined(MPI_REAL8)
    if (t == MPI_REAL4 || t == MPI_REAL8)
        return true;
#endif
    return t == MPI_REAL || t == MPI_DOUBLE_PRECISION;
}

static bool is_complex(MPI_Datatype t)
{
#if defined(MPI_COMPLEX8) && defined(MPI_COMPLEX16)
    if (t == MPI_COMPLEX8 || t == MPI_COMPLEX16)
        return true;
#endif
    return t == MPI_C_FLOAT_COMPLEX || t == MPI_C_DOUBLE_COMPLEX || t == MPI_CXX_FLOAT_COMPLEX ||
           t == MPI_CXX_DOUBLE_COMPLEX || t == MPI_COMPLEX || t == MPI_DOUBLE_COMPLEX;
}

int datatype_floats(MPI_Datatype datatype, hvd_type *type)
{
    *type = datatype == MPI_FLOAT ? HVD_FLOAT32 : HVD_FLOAT64;
    if (datatype == MPI_FLOAT || datatype == MPI_DOUBLE)
        return 1;
    int floats = is_complex(datatype) ? 2 : is_real(datatype);
    /* The width of Fortran's REAL is chosen when MPI is built. */
    int bytes = 0;
    if (!floats || datatype == MPI_DATATYPE_NULL || PMPI_Type_size(datatype, &bytes) != MPI_SUCCESS)
        return 0;
    if (bytes == floats * (int)sizeof(float))
        *type = HVD_FLOAT32;
    else if (bytes != floats * (int)sizeof(double))
        return 0;
    return floats;
}
