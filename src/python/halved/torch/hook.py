"""What the hooks for DDP and for FSDP share: a codec and a name for each parameter, and their state.

Each parameter is a call of its own, so its state and its result do not depend on how PyTorch
arranges buffers. Small calls share messages.
"""

import dataclasses
import fnmatch
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.amp.grad_scaler import GradScaler
from torch.optim import Optimizer

from .. import job, state
from ..errors import ArgumentError, FileError
from ..library import Op
from ..options import check_codec, integer
from . import checkpoint, checkpoint_files, element_order, prefixes, scaling, summary
from .tensors import tensors

Codecs = str | Mapping[str, str] | Callable[[str, Tensor], str]
EXACT = "none"


@dataclasses.dataclass(frozen=True)
class Choices:
    """The arguments of `register`, which explains them."""

    codec: Codecs
    warmup: int
    scaler: GradScaler | None
    name: str | None


@dataclasses.dataclass
class Gradient:
    """What a hook knows of one parameter."""

    name: str
    codec: str
    used: bool = False  # on this rank, since the last average
    skipped: bool = False  # by a GradScaler, and its state has yet to be rolled back
    in_memory_order: bool = False  # as the state in a checkpoint of release 1.0 is

    def note_use(self, parameter: Tensor) -> None:
        """As DDP counts it. An output that the loss leaves out comes here with no gradient."""
        self.used |= parameter.grad is not None


class Hook(scaling.Observer):
    """What `register` returns. `step` counts the backward passes that have been averaged."""

    def __init__(self, named: Mapping[str, Tensor], choices: Choices, process_set: int) -> None:
        if integer(choices.warmup, "warmup") < 0:
            raise ArgumentError(f"warmup must be a number of steps, not {choices.warmup}")
        if choices.scaler is not None and not hasattr(choices.scaler, "get_scale"):
            raise TypeError(f"scaler must be a GradScaler, not {type(choices.scaler).__name__}")
        self.step = 0
        self.warmup = choices.warmup
        self.process_set = process_set
        self.is_default = False  # from `python -m halved`, and so one that a script may replace
        self._gradients = _choose(named, choices.codec)
        self._state = scaling.ScaledState(process_set, choices.scaler)
        self._is_unscaled = True  # since the last pass, so that the next one begins a step
        self._has_optimizer = False
        self._scaler_state: dict[str, Any] = {}  # of a given one, when this last looked
        self._prefix = prefixes.claim(self, choices.name, self.codecs, process_set)
        self._coded = {p: self.name_of(p) for p, it in self._gradients.items() if it.codec != EXACT}
        self._loads = 0  # of halved.state, which may have come before this hook
        self._totals: list[summary.Totals] = []  # after each of the first coded steps
        self._learn_order()
        self._open_gpu()
        super().__init__()

    def _open_gpu(self) -> None:
        """A first call takes memory and loads kernels, which is better done before training."""
        if gpu := next((it.device for it in self._gradients if it.is_cuda), None):
            one = torch.zeros(1, device=gpu)
            tensors.allreduce(one, name="ddp/gpu", codec=EXACT, process_set=self.process_set)

    @property
    def codecs(self) -> dict[str, str]:
        """Each parameter's codec, by its name in the module."""
        return {gradient.name: gradient.codec for gradient in self._gradients.values()}

    def name_of(self, parameter: Tensor) -> str:
        """The name of its calls, for halved.stats_of and in the timeline."""
        return self._prefix + self._gradients[self._key_of(parameter)].name

    def _key_of(self, parameter: Tensor) -> Tensor:
        """The parameter as it was when this hook was made."""
        return parameter

    # ---- A step ---------------------------------------------------------------------------------

    def _begin_state(self, scale: float, mark: bool = False) -> float:
        """Comes ahead of a pass's calls. Gives the loss scale that codecs must not see."""
        self._learn_order()
        self._undo_skipped()
        self._state.begin(self._coded, scale, mark=self._is_unscaled or mark)
        self._is_unscaled = False
        return scale if scale and self._state.given else 1.0

    def _codec_now(self, gradient: Gradient) -> str:
        return gradient.codec if self.step >= self.warmup else EXACT

    def _count_step(self, calls: Iterable[summary.Call]) -> None:
        self.step += 1
        if self.step > self.warmup and len(self._totals) < 2 and job.rank() == 0:
            self._totals.append(summary.totals_of(calls))
            if len(self._totals) == 2:
                before, after = self._totals
                summary.log.info(summary.describe(before, after, self.process_set))

    # ---- Loss scaling ---------------------------------------------------------------------------

    def note_unscale(
        self, scaler: GradScaler, optimizer: Optimizer, flags: scaling.Overflows
    ) -> None:
        keys = map(self._key_of, scaling.parameters_of(optimizer))
        checked = [key for key in keys if key in self._gradients]
        self._has_optimizer |= bool(checked)
        if scaler is self._state.given and not self._has_optimizer:
            checked = list(self._gradients)  # the optimiser steps copies of them, as in float32
        if not checked:
            return
        self._state.follow(scaler)
        self._is_unscaled = True
        if self._coded and scaling.overflowed(flags):
            for parameter in checked:
                self._gradients[parameter].skipped = True

    def _watch_scaler(self) -> None:
        """A given scaler may check gradients in a way of its own. Still, every update changes its
        state, and one that skipped the step lowers its scale."""
        before = self._scaler_state
        now = self._scaler_state = scaling.state_of(self._state.given)
        if now != before and not self._is_unscaled:
            self._is_unscaled = True
            for gradient in self._gradients.values():
                gradient.skipped = now.get("scale", 0) < before.get("scale", 0)

    def _undo_skipped(self) -> None:
        self._state.rollback(p for p, gradient in self._gradients.items() if gradient.skipped)
        for gradient in self._gradients.values():
            gradient.skipped = False

    def _settle_skipped(self) -> None:
        """Comes before the state is saved or replaced."""
        self._watch_scaler()
        self._undo_skipped()

    # ---- Checkpoints ----------------------------------------------------------------------------

    def _learn_order(self) -> None:
        """Of the state that `halved.state` has loaded, if it has since this last looked."""
        if self._loads != state.loads:
            for gradient, name in self._strided():
                gradient.in_memory_order = element_order.is_in_memory_order(name, self.process_set)
        self._note_order()

    def _note_order(self) -> None:
        """Done in every step, since the script may drop any state."""
        self._loads = state.loads
        for gradient, name in self._strided():
            element_order.note(name, gradient.in_memory_order, self.process_set)

    def _strided(self) -> list[tuple[Gradient, str]]:
        return [
            (self._gradients[p], name) for p, name in self._coded.items() if not p.is_contiguous()
        ]

    def _names(self) -> dict[str, str]:
        return {key: self._prefix + key for key in self.codecs}

    def _shapes(self) -> dict[str, list[int]]:
        return {each.name: list(parameter.shape) for parameter, each in self._gradients.items()}

    def state_dict(self, all_ranks: bool = False) -> dict[str, Any]:
        """The step count and this rank's codec state, for torch.save.

        With `all_ranks` it is collective and has every rank's, so that one rank can save for all,
        and any number can load it.
        """
        self._settle_skipped()
        self._learn_order()
        return {
            "step": self.step,
            "shapes": self._shapes(),
            "loss_scale": self._state.units,
            "in_memory_order": [it.name for it in self._gradients.values() if it.in_memory_order],
            **checkpoint.take(self._names(), all_ranks, self.process_set),
        }

    def load_state_dict(self, saved: Mapping[str, Any], strict: bool = True) -> None:
        """Collective. Unless `strict`, a parameter starts afresh if any rank lacks its state."""
        self._settle_skipped()
        self._state.note_load(self._state.units)
        self._is_unscaled = True
        alike = {key for key, shape in self._shapes().items() if saved["shapes"].get(key) == shape}
        checkpoint.restore(saved, self._names(), alike, strict, self.process_set)
        self._state.note_load(saved.get("loss_scale", 0.0))
        self.step = saved["step"]
        in_memory_order = set(saved.get("in_memory_order", alike))
        for gradient in self._gradients.values():
            gradient.in_memory_order = gradient.name in in_memory_order
        self._note_order()

    def save(self, folder: str | os.PathLike[str], label: str = "model") -> None:
        """Writes this rank's state_dict into a file of its own there. Call it on all ranks."""
        checkpoint_files.write(self.state_dict(), folder, label, self.process_set)

    def load(
        self, folder: str | os.PathLike[str], label: str = "model", strict: bool = True
    ) -> bool:
        """Collective. Takes what any number of ranks saved. False if no rank finds anything."""
        saved, failure = None, None
        try:
            saved = checkpoint_files.read(folder, label, self.process_set)
        except FileError as error:
            failure = error
        facts = [
            bool(failure),
            bool(saved),
            saved["step"] if saved else 0,
            saved["needed"] if saved else 0,
        ]
        fails, is_found, step, needed = tensors.allreduce(
            torch.tensor(facts, device="cpu"), Op.MAX, name="ddp/load", process_set=self.process_set
        ).tolist()
        if fails:
            raise failure or FileError(f"another rank could not read its codec state in {folder}")
        if is_found:
            nothing = {"shapes": self._shapes(), "ranks": 0, "codecs": {}}
            self.load_state_dict((saved or nothing) | {"step": step, "needed": needed}, strict)
        return bool(is_found)


def _choose(named: Mapping[str, Tensor], codecs: Codecs) -> dict[Tensor, Gradient]:
    if isinstance(codecs, str):
        chosen = dict.fromkeys(named, codecs)
    elif isinstance(codecs, Mapping):
        chosen = dict.fromkeys(named, EXACT)
        for pattern in reversed(list(codecs)):
            if not (matches := fnmatch.filter(named, pattern)):
                raise ArgumentError(f"no parameter's name matches {pattern!r}")
            chosen.update(dict.fromkeys(matches, codecs[pattern]))
    elif callable(codecs):
        chosen = {name: codecs(name, parameter) for name, parameter in named.items()}
    else:
        raise TypeError(f"codec must be a string, a mapping or a function, not {codecs!r}")
    for codec in set(chosen.values()):
        check_codec(codec)
    return {parameter: Gradient(name, chosen[name]) for name, parameter in named.items()}
