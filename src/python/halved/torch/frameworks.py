"""What the callbacks for the Hugging Face Trainer and for Lightning share."""

import inspect
import os
from typing import Any

import torch.distributed as dist
from torch import nn

from .. import job
from .hook import Codecs, Hook
from .registration import can_register, hook_of, register
from .summary import log


def note_fresh_start() -> None:
    if job.rank() == 0:
        log.info("the checkpoint has no codec state, so that starts afresh")


def resume(hook: Hook, folder: str | os.PathLike[str], label: str = "model") -> None:
    """A run may go on from a checkpoint that was made without Halved."""
    if not hook.load(folder, label):
        note_fresh_start()


class Registrar:
    """Takes the arguments of `halved.torch.register`. `hook` is set once training has begun."""

    def __init__(self, codec: Codecs = "q4", **options: Any) -> None:
        inspect.signature(register).bind(None, codec, **options)  # a misspelling raises at once
        self._codec, self._options = codec, options
        self.hook: Hook | None = None

    def _register(self, model: nn.Module) -> Hook | None:
        if not dist.is_initialized() or dist.get_world_size() == 1:
            log.info("the job has one rank, so there is nothing to compress")
            return None
        if not can_register(model):
            if dist.get_rank() == 0:
                log.info("the model is under neither DDP nor fully_shard, so nothing is compressed")
            return None
        # `python -m halved` may have prepared a hook, but what a script says comes first.
        present = hook_of(model)
        if present and (present is self.hook or not present.is_default):
            return present
        return register(model, self._codec, **self._options)
