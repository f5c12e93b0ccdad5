/* The last rank is killed, is stopped or loses its link in the middle of a call, as FAULT says. It
 * is tests/faults/launches that judges how the job ends. */
#include "tests/mpi/tensors.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { COUNT = 4 << 20, PAGES = 1 << 16 /* whole ones, on any machine */ };

/* Under netlab. The launcher stays within reach, as over a cluster's management network. */
#define CUT_OFF_HOST_0 "ip route add blackhole 10.77.0.1"

static char *tripwire;

static void strike(int signal_number)
{
    (void)signal_number;
    // NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c,cert-env33-c): it interrupts a kernel
    const char *fault = getenv("FAULT");
    dprintf(STDERR_FILENO, "struck in mid-call\n");
    mprotect(tripwire, PAGES, PROT_READ | PROT_WRITE);
    if (!fault)
        _exit(2);
    if (strcmp(fault, "cut") != 0)
        raise(strcmp(fault, "kill") == 0 ? SIGKILL : SIGSTOP);
    else if (!getenv("NETLAB_INSIDE") || system(CUT_OFF_HOST_0) != 0)
        _exit(2);
    // NOLINTEND(bugprone-signal-handler,cert-sig30-c,cert-env33-c)
}

static void leave_with(hvd_status status)
{
    CHECK(status == HVD_ERR_TIMEOUT || status == HVD_ERR_TRANSPORT);
    dprintf(STDERR_FILENO, "gave up: %s\n", hvd_last_error());
    CHECK_STATUS(hvd_barrier(NULL), HVD_ERR_STATE);
    CHECK_OK(hvd_shutdown());
    exit(1);
}

/* The fault comes when a kernel first reads the middle of the input. Scales keep MPI from it. */
CASE_BEFORE_MPI(struck, in_a_sum)
{
    start("HVD_TIMEOUT=2 HVD_SELECTIVE=0");
    world_use(MPI_COMM_WORLD);
    tensor t = tensor_make(0, COUNT, HVD_FLOAT32);
    t.options = (hvd_options){.prescale = 2, .postscale = 0.5, .codec = "none"};
    CHECK_OK(tensor_reduce(&t, HVD_SUM));
    tensor_check(&t, EVERY_RANK);
    world_barrier();
    if (world_is_last()) {
        tripwire = (char *)t.buffer + COUNT / 3 * sizeof(float);
        tripwire -= (uintptr_t)tripwire % PAGES;
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = strike}, NULL);
        CHECK(mprotect(tripwire, PAGES, PROT_NONE) == 0);
    }
    t.options.codec = NULL;
    leave_with(tensor_reduce(&t, HVD_SUM));
}

/* Rank 0 is stopped by its first write, and so with all ranks inside the call. */
static void stop_here(int signal_number)
{
    (void)signal_number;
    raise(SIGSTOP);
}

CASE_BEFORE_MPI(struck, in_a_checkpoint)
{
    start("HVD_STALL_WARNING=0.5 HVD_TIMEOUT=2 HVD_SELECTIVE=0");
    world_use(MPI_COMM_WORLD);
    trial_run((trial){.count = 100000, .options = {.codec = "q2", .name = "a"}});
    if (world.rank == 0) {
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = stop_here}, NULL);
        CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    }
    leave_with(hvd_state_save(getenv("STATE_FILE")));
}

/* The launch preloads what stops the rank. */
CASE_BEFORE_MPI(struck, in_the_measurement)
{
    hvd_status status = hvd_init();
    dprintf(STDERR_FILENO, "gave up: %s\n", hvd_last_error());
    CHECK_STATUS(status, HVD_ERR_TIMEOUT);
    CHECK_STATUS(hvd_init(), HVD_ERR_STATE);
    exit(1);
}
