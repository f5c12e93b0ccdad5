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

_has_model = False


def after(owner: Any, name: str, follow: Callable[[Any], object]) -> None:
    """Has `follow` called after each call of a method, with the object."""
    stock = getattr(owner, name)

    @functools.wraps(stock)
    def followed(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = stock(self, *arguments, **keywords)
        follow(self)
        return result

    setattr(owner, name, followed)


def _note_if_unused() -> None:
    from ..torch import ddp
    from ..torch.summary import log

    if not _has_model and not ddp.hooks:
        log.info("these processes have made no DDP or fully_shard model, and compressed nothing")


def _starting_halved(init_process_group: Callable[..., None]) -> Callable[..., None]:
    """All ranks must start it, and some may never have a model."""

    @functools.wraps(init_process_group)
    def init(*arguments: Any, **keywords: Any) -> None:
        from ..torch.summary import note  # and with it the backend, and mpirun's ranks

        init_process_group(*arguments, **keywords)
        if dist.get_world_size() == 1:
            note("the job has one rank, so there is nothing to compress")
        elif dist.get_backend() != "fake" and not job.is_initialized():
            job.init()
            if job.rank() == 0:
                atexit.register(_note_if_unused)

    return init


def hook_for(model: nn.Module) -> "Hook | None":
    """The one that it has, or else a new one, if it is a model that takes any."""
    global _has_model
    from ..torch import ddp_patches, hook_of, register
    from ..torch.registration import can_register

    if (hook := hook_of(model)) or not job.is_initialized() or not can_register(model):
        return hook
    _has_model = True
    codec, warmup, weights = received()
    if not isinstance(model := getattr(model, "_orig_mod", model), DistributedDataParallel):
        hook = register(model, codec, warmup=warmup, weights=weights)
    elif ddp_patches.takes_a_hook(model):
        hook = register(model, codec, warmup=warmup)
    else:
        ddp_patches.note_own_hook()
        return None
    hook.is_default = True
    return hook


def patch_torch(_: object) -> None:
    if not dist.is_available():
        return
    init = _starting_halved(dist.init_process_group)
    for module in dist, dist.distributed_c10d, dist.device_mesh:
        vars(module)["init_process_group"] = init
    after(DistributedDataParallel, "__init__", hook_for)


def patch_fsdp(_: object) -> None:
    """Only at the first pass is it known which of the sharded modules is the whole model."""
    from torch.distributed.fsdp._fully_shard._fsdp_state import FSDPState

    after(FSDPState, "_init_shared_state", lambda state: hook_for(state._modules[0]))
