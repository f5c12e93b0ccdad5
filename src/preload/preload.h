/* libhvd_preload.so depends on neither MPI nor libhvd, so it is inert in a shell or a launcher and
 * never brings a second MPI into a program. It loads libhvd at the first call, if the program's MPI
 * is the one that it was built for. */
#ifndef PRELOAD_PRELOAD_H
#define PRELOAD_PRELOAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* A Fortran routine's symbols: as compilers spell it for mpif.h and `use mpi`, and for mpi_f08.
 * Plain lower case is left out: a C program may have an mpi_init of its own. */
#define EACH_SPELLING(DEFINE, lower, UPPER) \
    DEFINE(lower##_) DEFINE(lower##__) DEFINE(UPPER) DEFINE(lower##_f08_)

/* A communicator, datatype or op: a pointer in Open MPI and an int in MPICH. Either travels in one
 * register, so as a word it reaches even an MPI that this file was not built for intact. */
typedef uintptr_t handle;

typedef void function(void);
typedef _Atomic(function *) route;

/* The definition that the program would use without this library, or NULL. */
void *program_symbol(const char *name);

/* libhvd's function of that name; NULL, after one warning, where Halved cannot be used. */
void *halved_symbol(const char *name);

/* Fills an empty route with Halved's function, or else the program's. `halved_name` may be NULL. */
function *route_find(route *known, const char *halved_name, const char *program_name);

static inline function *route_to(route *known, const char *halved_name, const char *program_name)
{
    function *found = atomic_load_explicit(known, memory_order_acquire);
    return found ? found : route_find(known, halved_name, program_name);
}

/* A profiler's wrapper of `name` if the program has one, or else `otherwise`. */
function *profiler_find(route *known, const char *name, const char *pmpi_name, function *otherwise);

static inline function *profiler_or(route *known, const char *name, const char *pmpi_name,
                                    function *otherwise)
{
    function *found = atomic_load_explicit(known, memory_order_acquire);
    return found ? found : profiler_find(known, name, pmpi_name, otherwise);
}

/* The receive buffer of the program's allreduce that this thread is in, until Halved has it. */
extern _Thread_local const void *intercepted;

/* After any binding's MPI_Init has succeeded. Gives an MPI error code. */
int prepare_world(void);

#endif
