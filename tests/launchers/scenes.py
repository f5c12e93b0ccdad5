"""Jobs that use Halved directly: scenes.py SCENE [ARG...]"""

import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import halved
import numpy as np
import psutil
from halved.launch import loader


def say(text):
    os.write(1, f"{text}\n".encode())


def check_sum():
    ranks = halved.size()
    assert (halved.allreduce(np.full(100_000, halved.rank())) == ranks * (ranks - 1) // 2).all()


def which_mpi(*preloads):
    for name in preloads:
        __import__(name) if name == "mpi4py.MPI" else ctypes.CDLL(name, os.RTLD_GLOBAL)
    halved.init()
    check_sum()
    mpi = "its own MPICH" if loader.load().is_own else loader.load().version()[:8]
    say(f"{halved.size()} ranks on {mpi}")


def good_guest():
    def handled_signals():
        return [it for it in Path("/proc/self/status").read_text().splitlines() if "SigCgt" in it]

    import torch.distributed as dist

    dist.init_process_group("gloo")
    before, signals = dict(os.environ), handled_signals()
    ports = {it.laddr for it in psutil.Process().net_connections() if it.status == "LISTEN"}
    halved.init()
    check_sum()
    now = {it.laddr for it in psutil.Process().net_connections() if it.status == "LISTEN"}
    say(f"listens on {' and '.join(it.ip for it in now - ports)}")
    assert dict(os.environ) == before, set(os.environ.items()) ^ set(before.items())
    assert handled_signals() == signals, (signals, handled_signals())
    shared = [
        it for it in Path("/proc/self/maps").read_text().splitlines() if "/dev/shm/mpich" in it
    ]
    assert shared and all(it.endswith("(deleted)") for it in shared)
    time.sleep(0.2)
    began = time.process_time()
    time.sleep(1)
    assert time.process_time() - began < 0.1


def resumed_profile():
    """A checkpoint's measurement replaces this job's, unless it is of quite another link."""
    import halved.torch
    import torch

    torch.distributed.init_process_group("halved")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    saved = (hook := halved.torch.register(model)).state_dict()
    for rate, is_taken in ("76.5 Mbit/s", True), ("100 Gbit/s", False):
        profile = re.sub(r"(\[network\]\n.*\nbandwidth = ).*", rf"\g<1>{rate}", saved["profile"])
        hook.load_state_dict(saved | {"profile": profile})
        assert profile != saved["profile"] and (hook.state_dict()["profile"] == profile) == is_taken
    say("resumed")


def restarted():
    """Gloo's first rank comes late to the second attempt, when its old address is in the store."""
    import torch.distributed as dist

    is_second = os.environ["TORCHELASTIC_RESTART_COUNT"] == "1"
    time.sleep(is_second and os.environ["RANK"] == "0")
    dist.init_process_group("gloo", timeout=timedelta(seconds=60))
    check_sum()
    dist.barrier()
    if not is_second:
        os._exit(1)
    say("the second attempt has met")


def wait_for_lost_rank():
    values, began = np.ones(1 << 20, "f"), time.monotonic()
    try:
        while True:
            halved.allreduce(values, "max", out=values)
            began = time.monotonic()
    finally:
        say(f"rank {halved.rank()} raised in time: {time.monotonic() - began < 30}")


def killed(victim):
    """The victim also leaves a fork behind, as a DataLoader does."""
    halved.init()
    check_sum()
    if halved.rank() == int(victim):
        if not os.fork():
            os.close(1), os.close(2)
            time.sleep(40)
            os._exit(0)
        halved.allreduce_async(np.ones(1 << 20, "f"), "max")
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL)
    wait_for_lost_rank()


def vanished():
    """Rank 1 stands still from a little earlier, and for longer. Rank 3 waits inside Gloo."""
    import torch

    torch.distributed.init_process_group("gloo")
    halved.init()
    halved.barrier()
    if halved.rank() == 1:
        subprocess.Popen(["sh", "-c", f"sleep 25; kill -CONT {os.getpid()}"])
        os.kill(os.getpid(), signal.SIGSTOP)
    elif halved.rank() == 2:
        time.sleep(2)
        subprocess.run(["ip", "link", "set", "eth0", "down"], check=True)
        os._exit(0)
    elif halved.rank() == 3:
        began = time.monotonic()
        try:
            torch.distributed.recv(torch.ones(1), 2)
        finally:
            say(f"Gloo raised in time: {time.monotonic() - began < 30}")
    wait_for_lost_rank()


def one_leaves():
    """The others go on without it, until they need it."""
    halved.job.LINGER = 0.5
    halved.init()
    rest = halved.add_process_set([0, 1])
    if halved.rank() == 2:
        sys.exit(0)
    time.sleep(3.5 * halved.rank())
    assert halved.allreduce(np.ones(1), process_set=rest) == 2
    say("the rest went on")
    wait_for_lost_rank()


try:
    globals()[sys.argv[1]](*sys.argv[2:])
except halved.Error as error:
    say(f"{type(error).__name__}: {error}")
    raise SystemExit(7) from None
