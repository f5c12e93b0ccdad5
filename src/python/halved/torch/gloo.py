"""The Gloo backend beside each group of Halved's, for what compression adds nothing to."""

import functools
import gc
import os
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore, ProcessGroupGloo
from torch.distributed import distributed_c10d as c10d

from ..launch import network
from ..launch.meeting import Meeting


@functools.cache
def _keep_garbage_in_forks() -> None:
    """A fork, such as a DataLoader worker, would crash in freeing a Gloo backend that its parent
    has dropped but not yet collected, since it has none of the backend's threads."""
    os.register_at_fork(after_in_child=gc.freeze)


def open(members: Meeting, timeout: timedelta) -> Any:
    """Collective. Gloo would go by the host's name, which often stands for a loopback address."""
    _keep_garbage_in_forks()
    interface = network.survey(members)[members.rank].interface
    options: Any = ProcessGroupGloo._Options()  # type: ignore[attr-defined]
    options._devices = [ProcessGroupGloo.create_device(hostname=interface.address)]
    options._timeout, options._threads = timeout, 2
    store = PrefixStore(f"{members.name}/gloo", members.store)
    return ProcessGroupGloo(store, members.rank, members.size, options)


def lend_monitored_barrier(backend: str) -> None:
    """PyTorch refuses it by the name of the group's backend, before it asks the group."""
    stock: Any = c10d.monitored_barrier

    @functools.wraps(stock)
    def monitored_barrier(
        group: Any = None, timeout: timedelta | float | None = None, wait_all_ranks: bool = False
    ) -> Any:
        if c10d._rank_not_in_group(group) or dist.get_backend(group) != backend:
            return stock(group, timeout, wait_all_ranks)
        if not isinstance(timeout, timedelta):
            timeout = dist.default_pg_timeout if timeout is None else timedelta(seconds=timeout)
        group = group or c10d._get_default_group()
        return group.monitored_barrier(timeout, wait_all_ranks)

    for module in dist, c10d:
        vars(module)["monitored_barrier"] = monitored_barrier
