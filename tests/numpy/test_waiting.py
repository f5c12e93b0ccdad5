"""What Python can do while a call waits. Rank 0 waits, for ranks that come when it says "go"."""

import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import halved
import numpy as np
from halved import blocking
from interrupts import go, interrupted
from pytest import raises


def test_other_threads_run():
    def tick_then_go():
        for _ in range(200):  # with the GIL held, each would last a whole slice of the wait
            time.sleep(0.001)
        go()

    for wait in (halved.barrier, lambda: halved.allreduce(np.ones(1), name="late")):
        began = time.monotonic()
        if halved.rank() == 0:
            threading.Thread(target=tick_then_go).start()
        else:
            go()
        wait()
        assert time.monotonic() - began < 5


def test_a_wait_can_go_on_after_ctrl_c():
    if halved.rank() > 0:
        go()
    handle = halved.allreduce_async(np.ones(1), name="late")
    if halved.rank() == 0:
        with interrupted():
            handle.wait()
        assert not handle.done(0.05)
        go()
    assert handle.wait() == halved.size()


def test_ctrl_c_in_a_barrier():
    if halved.rank() == 0:
        with interrupted():
            halved.barrier()
        with raises(halved.StateError, match="interrupted"):
            halved.barrier()
    go()
    if halved.rank() > 0:
        halved.barrier()
    while blocking.is_abandoned():
        time.sleep(0.01)


def test_buffers_outlive_a_dropped_handle():
    if halved.rank() == 0:
        halved.allreduce_async(np.ones(1 << 23), name="dropped")
        gc.collect()
    go()
    if halved.rank() > 0:
        assert np.all(halved.allreduce(np.ones(1 << 23), name="dropped") == halved.size())
    go()
    for handle in list(halved.handle.in_flight):
        handle.wait()


def test_threads_share_calls_and_handles():
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda i: halved.allreduce(np.array(i), name=f"thread {i}"), range(4))
        assert list(sums) == [i * halved.size() for i in range(4)]
        handle = halved.allreduce_async(np.ones(1 << 20))
        assert all(r[-1] == halved.size() for r in pool.map(lambda _: handle.wait(), range(4)))


def test_a_fork_knows_its_rank_and_cannot_call():
    rank = halved.rank()
    handle = halved.allreduce_async(np.ones(1 << 20))
    if (child := os.fork()) == 0:
        status = 1
        try:
            for attempt in (handle.wait, go, halved.barrier):
                with raises(halved.StateError, match="fork"):
                    attempt()
            status = int(halved.rank() != rank)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert np.all(handle.wait() == halved.size())
