/* Stacks that take turns on one thread. */
#ifndef SIM_CUDA_FIBER_H
#define SIM_CUDA_FIBER_H

/* swapcontext makes a system call, and a kernel switches millions of times. The sanitizers
 * understand no other switch, though. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(SIM_UCONTEXT)
#define FIBER_X86 1
typedef void *fiber_state;
#else
#include <ucontext.h>
typedef ucontext_t fiber_state;
#endif

typedef struct fiber {
    fiber_state state;
    char *stack; /* kept for the next fiber_prepare */
} fiber;

/* The next switch to `self` starts `entry`, which must not return. */
void fiber_prepare(fiber *self, void (*entry)(void));
/* `from` needs no preparing: any thread can be left this way. */
void fiber_switch(fiber *from, fiber *to);

#endif
