"""Gives a model the hook that suits it."""

import sys

from torch import nn
from torch.amp.grad_scaler import GradScaler
from torch.nn.parallel import DistributedDataParallel

from .. import job
from ..errors import ArgumentError, StateError
from . import backend, ddp, ddp_patches, scaling
from .hook import EXACT, Choices, Codecs, Hook

backend.install()
ddp_patches.install()
scaling.install()


def _unwrapped(model: nn.Module) -> nn.Module:
    """As torch.compile wraps it."""
    return getattr(model, "_orig_mod", model)


def _is_sharded(model: nn.Module) -> bool:
    """FSDP takes a second to import, and a script that has not done so has no such model."""
    if "torch.distributed.fsdp" not in sys.modules or not isinstance(model, nn.Module):
        return False
    from . import fsdp

    return fsdp.is_sharded(model)


def can_register(model: nn.Module) -> bool:
    model = _unwrapped(model)
    return isinstance(model, DistributedDataParallel) or _is_sharded(model)


def hook_of(model: nn.Module) -> Hook | None:
    """The one that `register` or `python -m halved` has given this model, or its DDP wrapper."""
    model = _unwrapped(model)
    if isinstance(model, DistributedDataParallel) or not _is_sharded(model):
        return ddp.hook_of(model)
    from . import fsdp

    return fsdp.hook_of(model)


def register(
    model: nn.Module,
    codec: Codecs = "q4",
    *,
    warmup: int = 0,
    scaler: GradScaler | None = None,
    name: str | None = None,
    process_set: int | None = None,
    weights: str = EXACT,
) -> Hook:
    """Has Halved average the gradients of a DDP or `fully_shard` model. Call it on all ranks.

    codec        one for all parameters; or one for each pattern of names, where the first match
                 counts and the rest stay exact; or a function of the name and the parameter
    warmup       how many steps go exact first
    scaler       the GradScaler, if codecs are to see unscaled values; their state follows it anyway
    name         comes before the parameters' names; by default ddp0, ddp1 and so on
    process_set  DDP only: the set to use for the replicas, in place of one made for their group
    weights      `fully_shard` only: a codec for the weights' allgather
    """
    model, choices = _unwrapped(model), Choices(codec, warmup, scaler, name)
    if not can_register(model):
        raise TypeError(
            "expected a DistributedDataParallel, or a module after fully_shard, not "
            + type(model).__name__
        )
    job.init()
    if not isinstance(model, DistributedDataParallel):
        from . import fsdp

        if process_set is not None:
            raise ArgumentError(
                "a sharded model's mesh says which ranks take part, not process_set"
            )
        return fsdp.ShardedHook(model, choices, weights)
    if weights != EXACT:
        raise ArgumentError("DDP never gathers its weights, so they take no codec")
    if not ddp_patches.takes_a_hook(model):
        raise StateError("the model has a communication hook already, or delays all of its sums")
    hook = ddp.DDPHook(model, choices, process_set)
    hook.attach(model)
    return hook
