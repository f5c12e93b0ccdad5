"""What the callbacks for the Hugging Face Trainer and for Lightning share."""

import inspect
import io
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from .. import job
from ..arrays import arrays
from ..errors import MismatchError
from . import checkpoint_files
from .hook import Codecs, Hook
from .registration import can_register, hook_of, register
from .summary import note


def resume(load: Callable[..., bool]) -> None:
    """A run goes on from a checkpoint that was made without Halved, or by one rank alone."""
    try:
        if not load(strict=True):
            note("the checkpoint has no codec state, so that starts afresh")
    except MismatchError:
        load(strict=False)
        note("the checkpoint lacks a rank's or a parameter's codec state, so that starts afresh")


def gather_state(hook: Hook) -> dict[str, Any]:
    """Collective over all ranks. Gives rank 0 a state_dict for each set of replicas."""
    torch.save((stem_of(hook), hook.state_dict()), mine := io.BytesIO())
    data = np.frombuffer(mine.getbuffer(), np.uint8)
    splits = [data.size] + [0] * (job.size() - 1)
    handle = arrays.alltoall_async(data, splits, name="ddp/checkpoint")
    arrived = handle.wait()
    gathered: dict[str, Any] = {}
    for part in np.split(arrived, np.cumsum(handle.rows)[:-1]) if job.rank() == 0 else ():
        stem, saved = torch.load(io.BytesIO(part.data), weights_only=True)
        checkpoint_files.merge(gathered.setdefault(stem, saved), saved)
    return gathered


def stem_of(hook: Hook) -> str:
    return checkpoint_files.stem("model", hook.process_set)


class Registrar:
    """Takes the arguments of `halved.torch.register`. `hook` is set once training has begun."""

    def __init__(self, codec: Codecs = "q4", **options: Any) -> None:
        inspect.signature(register).bind(None, codec, **options)  # a misspelling raises at once
        self._codec, self._options = codec, options
        self.hook: Hook | None = None

    def _register(self, model: nn.Module) -> Hook | None:
        if not dist.is_initialized() or dist.get_world_size() == 1:
            note("the job has one rank, so there is nothing to compress")
            return None
        if not can_register(model):
            note("the model is under neither DDP nor fully_shard, so nothing is compressed")
            return None
        # `python -m halved` may have prepared a hook, but what a script says comes first.
        present = hook_of(model)
        if present and (present is self.hook or not present.is_default):
            return present
        return register(model, self._codec, **self._options)
