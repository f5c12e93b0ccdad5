"""Ways for a job of two ranks to end without halved.shutdown: endings.py SCENE [mpi4py]"""

import os
import signal
import sys
import threading
import time

import halved
import numpy as np


def finish():
    if halved.rank() == 1:
        time.sleep(0.5)
        print("the late rank has finished")


def abandon():
    halved.allreduce_async(np.ones(1 << 20), name="sum")
    halved.allgather_async(np.ones(1 << 20), name="gather")
    finish()


def crash():
    halved.allreduce(np.array(1 / (1 - halved.rank())))


def give_up():
    if halved.rank() == 1:
        print("giving up", flush=True)
        sys.exit(3)
    halved.allreduce(np.ones(1))


def ctrl_c():
    if halved.rank() == 1:
        time.sleep(100)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    halved.barrier()


if "mpi4py" in sys.argv:
    from mpi4py import MPI

    assert MPI.Is_initialized()
halved.init()
globals()[sys.argv[1]]()
