/* An executor with more threads than the machine may have cores. `make check-threads` runs this
 * under ThreadSanitizer, which sees these jobs' stores as it does not see a real kernel's. */
#include "src/device/threads.h"
#include "tests/unit/draw.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { THREADS = 4, STEPS = 20000 };

typedef struct ledger {
    unsigned done, out_of_turn, elsewhere;
} ledger;

typedef struct entry {
    ledger *in;
    unsigned turn;
    pthread_t caller;
} entry;

static int enter(const void *job, void *stream)
{
    (void)stream;
    const entry *e = job;
    e->in->out_of_turn += e->in->done++ != e->turn;
    e->in->elsewhere += !pthread_equal(pthread_self(), e->caller);
    return 0;
}

static any_kernel *const builds[LANE_SETS] = {enter};

static void test_each_queue_keeps_its_order_on_any_thread(void **unused)
{
    (void)unused;
    executor s = host_executor(LANES_SCALAR);
    threads_attach(&s, THREADS);
    ledger ledgers[QUEUES] = {0};
    unsigned queued[QUEUES] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < STEPS; step++) {
        int queue = (int)(draw(&seed) % QUEUES);
        entry job = {&ledgers[queue], queued[queue], pthread_self()};
        unsigned seen = 0;
        switch (draw(&seed) % 16) {
        case 0:
            while (!s.is_idle(&s, queue))
                sched_yield();
            assert_int_equal(job.in->done, job.turn);
            continue;
        case 1:
            s.copy(&s, queue, &seen, &job.in->done, sizeof seen);
            assert_int_equal(seen, job.turn);
            continue;
        case 2: s.run(&s, queue, builds, &job); break;
        default: s.offload(&s, queue, builds, &job, sizeof job);
        }
        queued[queue]++;
    }
    threads_detach(&s);

    assert_null(s.offload);
    unsigned elsewhere = 0;
    for (int queue = 0; queue < QUEUES; queue++) {
        assert_int_equal(ledgers[queue].done, queued[queue]);
        assert_int_equal(ledgers[queue].out_of_turn, 0);
        elsewhere += ledgers[queue].elsewhere;
    }
    assert_true(elsewhere > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_queue_keeps_its_order_on_any_thread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
