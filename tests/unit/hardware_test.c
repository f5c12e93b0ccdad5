/* The machines are described in tests/machines/README.md. */
#include "src/topo/hardware.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#define TWO_SOCKETS "tests/machines/two-sockets.xml"
#define NOT_A_MACHINE "tests/machines/README.md"

/* CPUs, as bits. */
enum { SOCKET_0 = 0x33, SOCKET_1 = 0xcc, UNBOUND = 0xff, MAX_RANKS = 8 };

static const char *const gpus[] = {"0000:1a:00.0", "0000:3A:00.0", "0000:8a:00.0", "0000:BA:00.0"};

/* `bindings` has each rank's CPUs, then 0. */
static hardware on_machine(const char *file, int rank, const unsigned *bindings)
{
    static cpu_mask masks[MAX_RANKS];
    hardware h = {.rank = rank, .cpus = masks};
    for (; bindings[h.ranks]; h.ranks++) {
        masks[h.ranks] = (cpu_mask){0};
        for (int cpu = 0; cpu < 8; cpu++)
            if (bindings[h.ranks] >> cpu & 1)
                cpus_add(&masks[h.ranks], cpu);
    }
    assert_int_equal(setenv("HWLOC_XMLFILE", file, 1), 0);
    return h;
}

#define BOUND(...) ((const unsigned[]){__VA_ARGS__, 0})

static surroundings around(const char *file, unsigned binding, const char *gpu)
{
    hardware h = on_machine(file, 0, BOUND(binding));
    surroundings found = hardware_surroundings(&h, gpu);
    hardware_forget(&h);
    return found;
}

/* Each rank's GPU, as a digit. */
static const char *dealt(const char *file, const char *const *ids, int count,
                         const unsigned *bindings)
{
    static char digits[MAX_RANKS + 1];
    for (int rank = 0; bindings[rank]; rank++) {
        hardware h = on_machine(file, rank, bindings);
        sprintf(digits + rank, "%c", '0' + hardware_nearest_gpu(&h, ids, count));
        hardware_forget(&h);
    }
    return digits;
}

/* First, since hwloc decides only once in a process whether to complain. */
static void a_faulty_machine_is_read_in_silence(void **state)
{
    (void)state;
    FILE *caught = tmpfile();
    int saved = dup(STDERR_FILENO);
    assert_non_null(caught);
    unsetenv("HWLOC_HIDE_ERRORS");
    dup2(fileno(caught), STDERR_FILENO);
    surroundings found = around("tests/machines/out-of-order.xml", 0x3, NULL);
    dup2(saved, STDERR_FILENO);

    assert_int_equal(lseek(fileno(caught), 0, SEEK_END), 0);
    assert_null(getenv("HWLOC_HIDE_ERRORS"));
    assert_int_equal(found.cores, 2);
    assert_string_equal(found.nic, "");
    close(saved);
    fclose(caught);
}

static void cores_and_numa_domains_are_found(void **state)
{
    (void)state;
    surroundings core = around(TWO_SOCKETS, 0x44, NULL), all = around(TWO_SOCKETS, UNBOUND, NULL);
    assert_int_equal(core.cores, 1);
    assert_string_equal(core.cpus, "2,6");
    assert_string_equal(core.numa, "1");
    assert_int_equal(all.cores, 4);
    assert_string_equal(all.cpus, "0-7");
    assert_string_equal(all.numa, "0-1");
}

static int domain_of(const char *file, unsigned binding)
{
    hardware h = on_machine(file, 0, BOUND(binding));
    int domain = hardware_numa_domain(&h);
    hardware_forget(&h);
    return domain;
}

static void only_a_rank_bound_within_a_domain_has_one(void **state)
{
    (void)state;
    assert_int_equal(domain_of(TWO_SOCKETS, SOCKET_0), 0);
    assert_int_equal(domain_of(TWO_SOCKETS, 0x44), 1);
    assert_int_equal(domain_of(TWO_SOCKETS, 0x06), -1);
    assert_int_equal(domain_of(TWO_SOCKETS, UNBOUND), -1);
}

static void the_nearest_nic_is_found(void **state)
{
    (void)state;
    assert_string_equal(around(TWO_SOCKETS, SOCKET_0, NULL).nic, "mlx5_0");
    assert_string_equal(around(TWO_SOCKETS, SOCKET_0, gpus[1]).nic, "mlx5_1");
    assert_string_equal(around(TWO_SOCKETS, SOCKET_1, gpus[1]).nic, "eth0");
    assert_string_equal(around(TWO_SOCKETS, UNBOUND, gpus[2]).nic, "mlx5_0");
}

static void ranks_get_gpus_on_their_own_socket(void **state)
{
    (void)state;
    assert_string_equal(dealt(TWO_SOCKETS, gpus, 4, BOUND(SOCKET_1)), "2");
    assert_string_equal(dealt(TWO_SOCKETS, gpus, 4, BOUND(4, 1, 8, 2)), "2031");
    assert_string_equal(dealt(TWO_SOCKETS, gpus, 4, BOUND(UNBOUND, SOCKET_0, SOCKET_0)), "201");
    assert_string_equal(dealt(TWO_SOCKETS, gpus + 1, 2, BOUND(1, 2, 4, 8)), "0011");
}

static void no_gpu_is_shared_while_another_is_free(void **state)
{
    (void)state;
    assert_string_equal(dealt(TWO_SOCKETS, gpus, 4, BOUND(1, 2, 16, 32)), "0123");
    assert_string_equal(dealt(TWO_SOCKETS, gpus, 4, BOUND(1, 2, 16, 4)), "0132");
    assert_string_equal(dealt(TWO_SOCKETS, gpus, 2, BOUND(UNBOUND, UNBOUND, UNBOUND)), "010");
}

static void unknown_gpus_are_spread_by_rank(void **state)
{
    (void)state;
    const char *const ids[] = {gpus[0], "0000:ee:00.0", gpus[2]};
    assert_string_equal(dealt(TWO_SOCKETS, ids, 3, BOUND(4, 1, 8, 2)), "0120");

    hardware h = on_machine(TWO_SOCKETS, 0, BOUND(1));
    assert_int_equal(hardware_nearest_gpu(&h, NULL, 0), -1);
    assert_int_equal(hardware_nearest_gpu(&h, gpus, 1), 0);
    assert_false(h.scanned);
}

static void a_failed_scan_leaves_vaguer_answers(void **state)
{
    (void)state;
    assert_string_equal(dealt(NOT_A_MACHINE, gpus, 4, BOUND(4, 1, 8)), "012");
    assert_string_equal(around(NOT_A_MACHINE, SOCKET_0, gpus[0]).cpus, "0-1,4-5");
}

static bool crowded(const unsigned *bindings)
{
    hardware h = on_machine(TWO_SOCKETS, 0, bindings);
    return cpus_crowded(h.cpus, h.ranks);
}

static void crowding_is_seen(void **state)
{
    (void)state;
    assert_false(crowded(BOUND(1, 2)));
    assert_false(crowded(BOUND(3, 3)));
    assert_true(crowded(BOUND(3, 3, 3)));
    assert_true(crowded(BOUND(3, 6, 5, 3)));
    assert_true(crowded(BOUND(UNBOUND, 1, 1)));
}

static int threads(int wanted, const unsigned *bindings)
{
    hardware h = on_machine(TWO_SOCKETS, 0, bindings);
    return cpus_threads(h.cpus, h.ranks, 0, wanted);
}

static void threads_keep_within_the_mask(void **state)
{
    (void)state;
    assert_int_equal(threads(3, BOUND(15, 15)), 3);
    assert_int_equal(threads(9, BOUND(15, 15)), 4);
    assert_int_equal(threads(2, BOUND(1, 2)), 1);
    assert_int_equal(threads(0, BOUND(15, 240)), 4);
    assert_int_equal(threads(0, BOUND(15, 24)), 2);
    assert_int_equal(threads(0, BOUND(3, 3, 3)), 1);
}

static int rebindings;

/* Stands in for the C library's, for hwloc too. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int sched_setaffinity(pid_t pid, size_t size,
                                                             const cpu_set_t *set)
{
    (void)pid, (void)size, (void)set;
    rebindings++;
    errno = EPERM;
    return -1;
}

static void scanning_this_machine_never_moves_the_thread(void **state)
{
    (void)state;
    unsetenv("HWLOC_XMLFILE");
    cpu_mask mine = cpus_of_this_rank();
    hardware h = {.ranks = 1, .cpus = &mine};
    assert_true(cpus_have(&mine, sched_getcpu()));
    assert_true(hardware_surroundings(&h, NULL).cores > 0);
    assert_int_equal(rebindings, 0);
    hardware_forget(&h);
}

static unsigned helper_cpus(const char *file, int rank, const unsigned *bindings)
{
    hardware h = on_machine(file, rank, bindings);
    cpu_mask chosen = hardware_helper_cpus(&h);
    hardware_forget(&h);
    unsigned bits = 0;
    for (int cpu = 0; cpu < 32; cpu++)
        bits |= (unsigned)cpus_have(&chosen, cpu) << cpu;
    return bits;
}

static void a_helper_thread_gets_the_ranks_last_core(void **state)
{
    (void)state;
    assert_int_equal(helper_cpus(TWO_SOCKETS, 0, BOUND(SOCKET_0, SOCKET_1)), 0x22);
    assert_int_equal(helper_cpus(TWO_SOCKETS, 1, BOUND(SOCKET_0, SOCKET_1)), 0x88);
    /* Not the other half of that core, which is another rank's. */
    assert_int_equal(helper_cpus(TWO_SOCKETS, 0, BOUND(0x03, 0x30)), 0x02);
    assert_int_equal(helper_cpus(TWO_SOCKETS, 1, BOUND(0x01, 0x04)), 0x04);
    /* Ranks that share their cores would all pick the same one. */
    assert_int_equal(helper_cpus(TWO_SOCKETS, 1, BOUND(UNBOUND, UNBOUND)), UNBOUND);
    assert_int_equal(helper_cpus(NOT_A_MACHINE, 0, BOUND(0x01)), 0x01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_faulty_machine_is_read_in_silence),
        cmocka_unit_test(cores_and_numa_domains_are_found),
        cmocka_unit_test(only_a_rank_bound_within_a_domain_has_one),
        cmocka_unit_test(the_nearest_nic_is_found),
        cmocka_unit_test(ranks_get_gpus_on_their_own_socket),
        cmocka_unit_test(no_gpu_is_shared_while_another_is_free),
        cmocka_unit_test(unknown_gpus_are_spread_by_rank),
        cmocka_unit_test(a_failed_scan_leaves_vaguer_answers),
        cmocka_unit_test(crowding_is_seen),
        cmocka_unit_test(threads_keep_within_the_mask),
        cmocka_unit_test(a_helper_thread_gets_the_ranks_last_core),
        cmocka_unit_test(scanning_this_machine_never_moves_the_thread),
    };
    return cmocka_run_group_tests_name("hardware", tests, NULL, NULL);
}
