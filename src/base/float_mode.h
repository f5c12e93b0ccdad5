/* Results must not depend on the caller's rounding mode, flush-to-zero or traps. */
#ifndef BASE_FLOAT_MODE_H
#define BASE_FLOAT_MODE_H

#ifdef __x86_64__

#include <xmmintrin.h>

/* Far cheaper than fenv.h, which also saves the x87 unit. */
typedef unsigned float_mode;

static inline float_mode float_mode_enter(void)
{
    float_mode callers = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    return callers;
}

static inline void float_mode_leave(float_mode callers)
{
    _mm_setcsr(callers);
}

#else

#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode float_mode_enter(void)
{
    float_mode callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

static inline void float_mode_leave(float_mode callers)
{
    fesetenv(&callers);
}

#endif

#endif
