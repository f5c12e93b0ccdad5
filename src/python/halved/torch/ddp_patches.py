"""The methods of DistributedDataParallel that must know of Halved's hook or backend."""

import functools
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from . import backend
from .ddp import DDPHook, hook_of
from .hook import Hook
from .summary import note


def _replaceable_hook_of(model: DistributedDataParallel) -> DDPHook | None:
    hook = hook_of(model)
    return hook if hook and hook.is_default and not hook.successor else None


def takes_a_hook(model: DistributedDataParallel) -> bool:
    if not hasattr(model, "reducer"):  # it delays all of its sums
        return False
    has_one = model._get_ddp_logging_data().get("comm_hook")  # type: ignore[no-untyped-call]
    return not has_one or bool(_replaceable_hook_of(model))


def _update_process_group(stock: Callable[..., None], model: Any, new_process_group: Any) -> None:
    hook = hook_of(model)
    if hook and not hook.successor and isinstance(new_process_group, dist.ProcessGroup):
        hook.regroup(model, new_process_group)
    stock(model, new_process_group)


def _register_comm_hook(stock: Callable[..., None], model: Any, state: Any, hook: Any) -> None:
    if not (default := _replaceable_hook_of(model)):
        return stock(model, state, hook)
    model._check_comm_hook(hook)
    default.successor = functools.partial(hook, state)
    if not isinstance(state, Hook):
        note_own_hook()


def _register_builtin_comm_hook(
    stock: Callable[..., None], model: Any, comm_hook_type: Any
) -> None:
    """PyTorch's hooks in C++ can neither succeed a default one, nor read a Python group's futures."""
    if not _replaceable_hook_of(model) and not isinstance(
        model.process_group, backend.ProcessGroup
    ):
        return stock(model, comm_hook_type)
    from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

    twin = getattr(default_hooks, f"{comm_hook_type.name.lower()}_hook")
    model.register_comm_hook(model.process_group, twin)


def note_own_hook() -> None:
    note("a model has a communication hook of its own, so its gradients are left to that")


def _wrap(method: str, patch: Callable[..., None]) -> None:
    stock = getattr(DistributedDataParallel, method)

    @functools.wraps(stock)
    def wrapped(*arguments: Any, **keywords: Any) -> None:
        patch(stock, *arguments, **keywords)

    setattr(DistributedDataParallel, method, wrapped)


def install() -> None:
    _wrap("_update_process_group", _update_process_group)
    _wrap("register_comm_hook", _register_comm_hook)
    _wrap("_register_builtin_comm_hook", _register_builtin_comm_hook)
