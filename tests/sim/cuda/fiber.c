#include "tests/sim/cuda/fiber.h"

#include "tests/sim/cuda/gpu.h"

#include <sys/mman.h>

enum { STACK = 128 << 10, GUARD = 64 << 10 };

static void reserve_stack(fiber *self)
{
    if (self->stack)
        return;
    char *pages = mmap(NULL, GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + GUARD, STACK, PROT_READ | PROT_WRITE))
        sim_die("no memory for a GPU thread's stack");
    self->stack = pages + GUARD;
}

#ifdef FIBER_X86

enum { SAVED_REGISTERS = 6 };

__asm__(".pushsection .text\n"
        ".globl fiber_switch\n"
        ".hidden fiber_switch\n"
        ".type fiber_switch, @function\n"
        "fiber_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov (%rsi), %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".popsection\n");

void fiber_prepare(fiber *self, void (*entry)(void))
{
    reserve_stack(self);
    /* Stacks that all began at the same offset in a page would share a few cache sets. */
    size_t stagger = (uintptr_t)self->stack / (GUARD + STACK) % 32 * 128;
    void (**top)(void) = (void (**)(void))(self->stack + STACK - stagger);
    top[-1] = NULL; /* where `entry` would return to */
    top[-2] = entry;
    self->state = top - 2 - SAVED_REGISTERS;
}

#else

void fiber_prepare(fiber *self, void (*entry)(void))
{
    reserve_stack(self);
    getcontext(&self->state);
    self->state.uc_stack = (stack_t){.ss_sp = self->stack, .ss_size = STACK};
    makecontext(&self->state, entry, 0);
}

void fiber_switch(fiber *from, fiber *to)
{
    swapcontext(&from->state, &to->state);
}

#endif
