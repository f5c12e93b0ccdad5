/* The hooks on the functions in calls.txt. Each passes its arguments on as words, as many as any
 * MPI function has, so one shape serves them all.
 *
 * A profiler that the program links wraps the same MPI_ names, and must see every call. So a call
 * goes to the profiler first, and the hook is on the PMPI_ name, by which that passes it on. The
 * Fortran bindings come by one of the two names as well. */
#include "src/preload/preload.h"

#include <stddef.h>

#define WORDS                                                                           \
    mpi_word a, mpi_word b, mpi_word c, mpi_word d, mpi_word e, mpi_word f, mpi_word g, \
        mpi_word h, mpi_word i, mpi_word j, mpi_word k, mpi_word l, mpi_word m
#define THE_WORDS a, b, c, d, e, f, g, h, i, j, k, l, m

typedef int any_call(WORDS);

typedef struct hook {
    const char *pmpi_name;
    route in_mpi;
} hook;

static int call_mpi(hook *h, const mpi_word *w)
{
    any_call *next = (any_call *)route_to(&h->in_mpi, h->pmpi_name);
    return next(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);
}

static int leave(const interposer *halved, const hook *h, double began, int code)
{
    if (began)
        halved->leave(h->pmpi_name + 1, began);
    return code;
}

/* ---- Collectives --------------------------------------------------------------------------- */

/* The program's own collective that this thread is in, until Halved has it. Any other PMPI_ call is
 * a profiler's, MPI's or Halved's, and goes to MPI. */
typedef struct expectation {
    enum { NOTHING, SAME_BUFFER, ANY_BUFFER } of;
    mpi_kind kind;
    mpi_word buffer; /* the first argument */
} expectation;

static _Thread_local expectation expected __attribute__((tls_model("initial-exec")));

static int expecting(expectation call, any_call *next, WORDS)
{
    expectation outer = expected;
    expected = call;
    int code = next(THE_WORDS);
    expected = outer;
    return code;
}

static int collective(const interposer *halved, hook *h, mpi_word *w, call_identity call)
{
    expectation found = expected;
    double began = halved->enter(call.form != FORM_NON_BLOCKING);
    int code = 0;
    if (found.of && found.kind == call.kind && (found.of == ANY_BUFFER || found.buffer == w[0])) {
        expected.of = NOTHING;
        code = halved->take(call, w);
        expected = found;
    } else if ((code = call_mpi(h, w)) == 0) {
        halved->note_missed(call, w);
    }
    return leave(halved, h, began, code);
}

/* ---- Other calls --------------------------------------------------------------------------- */

static int timed(const interposer *halved, hook *h, mpi_word *w, bool may_wait)
{
    double began = halved->enter(may_wait);
    return leave(halved, h, began, call_mpi(h, w));
}

static int on_requests(const interposer *halved, hook *h, mpi_word *w, wait_kind which, int count,
                       mpi_word requests)
{
    waiting asked = {.which = which, .count = count, .requests = word_as_pointer(requests)};
    double began = halved->enter(false);
    halved->before_waiting(&asked);
    return leave(halved, h, began, halved->after_waiting(&asked, call_mpi(h, w)));
}

static int starts(const interposer *halved, hook *h, mpi_word *w, int count, mpi_word requests)
{
    double began = halved->enter(false);
    int code = 0;
    if (!halved->start(count, word_as_pointer(requests), &code))
        code = call_mpi(h, w);
    return leave(halved, h, began, code);
}

/* Halved makes no communicator of its own while one of these is pending. */
static int duplicates(const interposer *halved, hook *h, mpi_word *w, int request_at)
{
    int code = call_mpi(h, w);
    if (code == 0)
        halved->idup_started(word_as_pointer(w[request_at]));
    return code;
}

/* ---- The definitions ----------------------------------------------------------------------- */

#define HOOK(name, handler, ...)                                                           \
    EXPORTED any_call name, P##name;                                                       \
    static int hook_##name(WORDS)                                                          \
    {                                                                                      \
        static hook self = {.pmpi_name = "P" #name};                                       \
        mpi_word w[] = {THE_WORDS};                                                        \
        const interposer *halved = halved_interposer();                                    \
        return halved ? handler(halved, &self, w, __VA_ARGS__) : call_mpi(&self, w);       \
    }                                                                                      \
    int P##name(WORDS) __attribute__((alias("hook_" #name)));                              \
    static any_call *after_##name(void)                                                    \
    {                                                                                      \
        static route known;                                                                \
        return (any_call *)profiler_or(&known, #name, "P" #name, (function *)hook_##name); \
    }

#define PASSED_ON(name, ...)              \
    HOOK(name, __VA_ARGS__)               \
    int name(WORDS)                       \
    {                                     \
        return after_##name()(THE_WORDS); \
    }

#define COLLECTIVE(name, large, kind, form)                                                      \
    HOOK(name, collective, (call_identity){KIND_##kind, FORM_##form, large})                     \
    int name(WORDS)                                                                              \
    {                                                                                            \
        return expecting((expectation){SAME_BUFFER, KIND_##kind, a}, after_##name(), THE_WORDS); \
    }

/* MPI's binding converts the arguments, buffers included, and calls the C one. */
#define FORTRAN_COLLECTIVE(name, kind)                                                   \
    EXPORTED any_call name;                                                              \
    int name(WORDS)                                                                      \
    {                                                                                    \
        static route known;                                                              \
        any_call *binding = (any_call *)route_to(&known, #name);                         \
        return expecting((expectation){ANY_BUFFER, KIND_##kind, 0}, binding, THE_WORDS); \
    }
#define FROM_FORTRAN(lower, UPPER, kind, form)            \
    EACH_SPELLING(FORTRAN_COLLECTIVE, lower, UPPER, kind) \
    FORTRAN_COLLECTIVE(lower##_f08ts_, kind) FORTRAN_COLLECTIVE(lower##_c_f08ts_, kind)

#define ONE 1, w[0]
#define BY_VALUE 1, (mpi_word)&w[0]
#define ARRAY (int)w[0], w[1]

#define ON_REQUESTS(name, large, which, given) PASSED_ON(name, on_requests, AWAITS_##which, given)
#define STARTS(name, large, given) PASSED_ON(name, starts, given)
#define DUPLICATES(name, large, request_at) PASSED_ON(name, duplicates, request_at)
#define LOCAL(name, large) PASSED_ON(name, timed, false)
#define WAITS(name, large) PASSED_ON(name, timed, true)

#include <preload_calls.inc> /* which the build makes */
