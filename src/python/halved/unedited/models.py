"""Registers each DDP and `fully_shard` model that an unedited script makes."""

import atexit
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from .. import job
from . import received

if TYPE_CHECKING:
    from ..torch import Hook

# The script may be in the middle of importing halved.torch, so each function imports what it needs.

_has_registered = False


def after(owner: Any, name: str, follow: Callable[[Any], object]) -> None:
    """Has `follow` called after each call of a method, with the object."""
    stock = getattr(owner, name)

    @functools.wraps(stock)
    def followed(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = stock(self, *arguments, **keywords)
        follow(self)
        return result

    setattr(owner, name, followed)


def _say(text: str) -> None:
    from ..torch.summary import log

    if job.is_initialized() and job.rank() == 0:
        log.info(text)


def _warn_if_unused() -> None:
    from ..torch import ddp

    if not _has_registered and not ddp.hooks:
        _say("the script has made no DDP or fully_shard model, so nothing was compressed")


def _starting_halved(init_process_group: Callable[..., None]) -> Callable[..., None]:
    """All ranks must start it, and some may never have a model."""

    @functools.wraps(init_process_group)
    def init(*arguments: Any, **keywords: Any) -> None:
        from .. import torch as _  # noqa: F401 - for the backend, and for mpirun's ranks

        init_process_group(*arguments, **keywords)
        if dist.get_world_size() > 1 and dist.get_backend() != "fake" and not job.is_initialized():
            job.init()
            atexit.register(_warn_if_unused)

    return init


def hook_for(model: nn.Module) -> "Hook | None":
    """The one that it has, or else a new one, if it is a model that takes any."""
    global _has_registered
    from ..torch import ddp, hook_of, register
    from ..torch.hook import Choices
    from ..torch.registration import can_register

    if (hook := hook_of(model)) or not job.is_initialized() or not can_register(model):
        return hook
    _has_registered = True
    codec, warmup, weights = received()
    model = getattr(model, "_orig_mod", model)
    if not isinstance(model, DistributedDataParallel):
        hook = register(model, codec, warmup=warmup, weights=weights)
    elif hasattr(model, "reducer"):  # one that delays all of its sums has none
        hook = ddp.DDPHook(model, Choices(codec, warmup, None, None), None)
    if hook:
        hook.is_default = True
    return hook


def _attach(model: DistributedDataParallel) -> None:
    from ..torch import ddp

    if not (hook := ddp.hook_of(model)) or hook.is_attached:
        return
    if ddp.has_comm_hook(model):
        _say("a model has a communication hook of its own, so its gradients are left to that")
    else:
        hook.attach(model)


def _prepare(model: DistributedDataParallel) -> None:
    """The hook is attached at the first pass, since until then the script may give one itself."""
    if hook_for(model) and getattr(model, "_use_python_reducer", False):
        _attach(model)


def patch_torch(_: object) -> None:
    if not dist.is_available():
        return
    init = _starting_halved(dist.init_process_group)
    for module in dist, dist.distributed_c10d, dist.device_mesh:
        vars(module)["init_process_group"] = init
    after(DistributedDataParallel, "__init__", _prepare)
    after(DistributedDataParallel, "_lazy_init", _attach)
    after(DistributedDataParallel, "join_hook", _attach)  # a rank may join before any pass


def patch_fsdp(_: object) -> None:
    """Only at the first pass is it known which of the sharded modules is the whole model."""
    from torch.distributed.fsdp._fully_shard._fsdp_state import FSDPState

    after(FSDPState, "_init_shared_state", lambda state: hook_for(state._modules[0]))
