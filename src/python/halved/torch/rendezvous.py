"""Lets init_process_group start under mpirun or srun, with any backend and none of torchrun's variables.

PyTorch's own env:// rendezvous runs whenever it has all that it needs. In a job that torchrun may
restart, each attempt gets keys of its own.
"""

import importlib
import os
import socket
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

import numpy as np
import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore, Store, TCPStore

from .. import job
from ..arrays import arrays
from ..launch import launcher
from ..launch.meeting import Meeting, Place

# There is no public way to replace a handler.
_handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
_stock = _handlers["env"]


def _from_rank_0(text: str) -> str:
    mine = text.encode() if job.rank() == 0 else b""
    return arrays.allgather(np.frombuffer(mine, np.uint8)).tobytes().decode()


def _open_store(timeout: timedelta) -> Store:
    host = _from_rank_0(socket.gethostname())
    alone = bool(arrays.allreduce(np.array(host == socket.gethostname()), "min"))
    host = _from_rank_0(os.environ.get("MASTER_ADDR") or ("127.0.0.1" if alone else host))
    if job.rank() > 0:
        return TCPStore(host, int(_from_rank_0("")), timeout=timeout)
    port = int(os.environ.get("MASTER_PORT") or 0)
    listener = None
    if host == "127.0.0.1":  # the store would otherwise listen on every interface
        server = socket.create_server((host, port))
        port, listener = server.getsockname()[1], server.detach()
    store = TCPStore(host, port, is_master=True, timeout=timeout, master_listen_fd=listener)
    _from_rank_0(str(store.port))
    return store


def _rendezvous(
    url: str, timeout: timedelta = dist.default_pg_timeout, **more: Any
) -> Iterator[tuple[Store, int, int]]:
    given = {key.upper(): value for key, value in parse_qsl(urlparse(url).query)}
    launcher.adopt_srun()
    known = {**os.environ, **given}
    if not all(known.get(name) for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")):
        job.init()
        place = {"RANK": job.rank(), "WORLD_SIZE": job.size()}
        if all(int(known.get(name) or value) == value for name, value in place.items()):
            place |= {"LOCAL_RANK": job.local_rank(), "LOCAL_WORLD_SIZE": job.local_size()}
            for name, value in place.items():
                os.environ.setdefault(name, str(value))
            store = _open_store(timeout)
            job.barrier(name="rendezvous")  # or rank 0 might end before the others connect
            yield store, job.rank(), job.size()
            return
    for store, rank, size in _stock(url, timeout=timeout, **more):
        # torchrun's store outlives a restart, and Gloo and NCCL would find their old addresses in
        # it. The number of restarts is no name for an attempt, since each host counts its own.
        if launcher.may_restart():
            store = PrefixStore(Meeting(Place(store, rank, size)).name, store)
        yield store, rank, size


def install() -> None:
    _handlers["env"] = _rendezvous
