/* libhvd_preload.so depends on neither MPI nor libhvd, so it is inert in a shell or a launcher and
 * never brings a second MPI into a program. It loads libhvd at the first call, if the program's MPI
 * is the one that it was built for. */
#ifndef PRELOAD_PRELOAD_H
#define PRELOAD_PRELOAD_H

#include "src/dropin/interposer.h"

#include <stdatomic.h>

#define EXPORTED __attribute__((visibility("default")))

/* A Fortran routine's symbols: as compilers spell it for mpif.h and `use mpi`, and for mpi_f08.
 * Plain lower case is left out: a C program may have an mpi_init of its own. */
#define EACH_SPELLING(DEFINE, lower, UPPER, ...) \
    DEFINE(lower##_, __VA_ARGS__)                \
    DEFINE(lower##__, __VA_ARGS__) DEFINE(UPPER, __VA_ARGS__) DEFINE(lower##_f08_, __VA_ARGS__)

typedef void function(void);
typedef _Atomic(function *) route;

/* The definition that the program would use without this library, or NULL. */
void *program_symbol(const char *name);

/* NULL, after one warning, where Halved cannot be used. */
const interposer *halved_interposer(void);

/* Fills an empty route with the program's function. */
function *route_find(route *known, const char *name);

static inline function *route_to(route *known, const char *name)
{
    function *found = atomic_load_explicit(known, memory_order_acquire);
    return found ? found : route_find(known, name);
}

/* A profiler's wrapper of `name` if the program has one, or else `otherwise`. */
function *profiler_find(route *known, const char *name, const char *pmpi_name, function *otherwise);

static inline function *profiler_or(route *known, const char *name, const char *pmpi_name,
                                    function *otherwise)
{
    function *found = atomic_load_explicit(known, memory_order_acquire);
    return found ? found : profiler_find(known, name, pmpi_name, otherwise);
}

#endif
