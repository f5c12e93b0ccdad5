/* The C binding, which mpi4py and the Fortran bindings call too. This file does without mpi.h,
 * whose handles may not be the program's.
 *
 * A profiler that the program links wraps the same MPI_ names, and must see every call. So a call
 * goes to the profiler first, and Halved takes over when that passes it on under its PMPI_ name.
 * Any other PMPI_ call goes to MPI. */
#include "src/dropin/missed_calls.h"
#include "src/preload/preload.h"

#include <stddef.h>

typedef int init_call(int *argc, char ***argv);
typedef int init_thread_call(int *argc, char ***argv, int required, int *provided);

EXPORTED init_call MPI_Init;
EXPORTED init_thread_call MPI_Init_thread;

int MPI_Init(int *argc, char ***argv)
{
    static route known;
    int code = ((init_call *)route_to(&known, NULL, __func__))(argc, argv);
    return code ? code : prepare_world();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    static route known;
    int code =
        ((init_thread_call *)route_to(&known, NULL, __func__))(argc, argv, required, provided);
    return code ? code : prepare_world();
}

_Thread_local const void *intercepted;

/* Reports the PMPI_ calls that go straight to MPI, until Halved answers that it needs no more. */
static int note_missed_call(int code, sum_form form, handle datatype, handle op, handle comm)
{
    static atomic_bool enough[SUM_FORMS];
    static _Atomic(__typeof__(hvd_internal_note_missed_call) *) note;
    if (enough[form] || code != 0)
        return code;
    if (!note)
        note = halved_symbol("hvd_internal_note_missed_call");
    if (!note || note(form, datatype, op, comm))
        enough[form] = true;
    return code;
}

#define INTERCEPT(name, halved_name, form, parameters, arguments)                         \
    EXPORTED int name(parameters);                                                        \
    EXPORTED int P##name(parameters);                                                     \
    static int take_##name(parameters)                                                    \
    {                                                                                     \
        static route known;                                                               \
        intercepted = NULL; /* Halved itself calls PMPI_ with what it leaves to MPI */    \
        return ((__typeof__(name) *)route_to(&known, halved_name, "P" #name))(arguments); \
    }                                                                                     \
    int name(parameters)                                                                  \
    {                                                                                     \
        static route known;                                                               \
        function *next = profiler_or(&known, #name, "P" #name, (function *)take_##name);  \
        const void *outer = intercepted;                                                  \
        intercepted = recvbuf;                                                            \
        int code = ((__typeof__(name) *)next)(arguments);                                 \
        intercepted = outer;                                                              \
        return code;                                                                      \
    }                                                                                     \
    int P##name(parameters)                                                               \
    {                                                                                     \
        static route known;                                                               \
        if (recvbuf && recvbuf == intercepted)                                            \
            return take_##name(arguments);                                                \
        int code = ((__typeof__(name) *)route_to(&known, NULL, __func__))(arguments);     \
        return note_missed_call(code, form, datatype, op, comm);                          \
    }

#define BLOCKING(count_type) \
    const void *sendbuf, void *recvbuf, count_type count, handle datatype, handle op, handle comm
#define NON_BLOCKING(count_type) BLOCKING(count_type), void *request
#define AS_THEY_CAME sendbuf, recvbuf, count, datatype, op, comm
#define WITH_REQUEST AS_THEY_CAME, request

INTERCEPT(MPI_Allreduce, "hvd_mpi_allreduce", SUM_BLOCKING, BLOCKING(int), AS_THEY_CAME)
INTERCEPT(MPI_Iallreduce, "hvd_mpi_iallreduce", SUM_NON_BLOCKING, NON_BLOCKING(int), WITH_REQUEST)
#ifdef HAVE_LARGE_COUNTS
INTERCEPT(MPI_Allreduce_c, "hvd_mpi_allreduce_c", SUM_BLOCKING, BLOCKING(int64_t), AS_THEY_CAME)
INTERCEPT(MPI_Iallreduce_c, "hvd_mpi_iallreduce_c", SUM_NON_BLOCKING, NON_BLOCKING(int64_t),
          WITH_REQUEST)
#endif
