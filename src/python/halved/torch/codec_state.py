"""A DistributedOptimizer's codec state: its names, its checkpoints, and its GradScaler."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor
from torch.amp.grad_scaler import GradScaler

from ..reports import stats_of
from . import checkpoint
from .scaling import Overflows, ScaledState, overflowed
from .slots import call_name


class CodecState:
    """`codec` is None if HVD_CODEC decides."""

    def __init__(self, codec: str | None, process_set: int, averages: bool) -> None:
        self.labels: dict[Tensor, str] = {}
        # From load_state_dict, which a script may call on one rank. The next step restores it.
        self.loaded: Mapping[str, Any] | None = None
        self.restores_early = False  # since the script changes gradients without `synchronize`
        self._is_lost = False  # in the latest load
        self.scaled = ScaledState(process_set)
        self.is_marked = False  # on all ranks, in the latest step
        self._names: dict[Tensor, str] = {}
        self._set = process_set
        self._averages = averages
        self._is_coded = None if codec is None else codec != "none"

    def name(self, parameter: Tensor) -> str:
        if not (name := self._names.get(parameter)):
            name = self._names[parameter] = call_name(parameter, self.labels[parameter], self._set)
        return name

    def waits_for_step(self) -> bool:
        """Restoring waits for all ranks, which is safe only in `step`. So the first calls after a
        load wait until then too, unless the run that was saved needs their results sooner."""
        return self.loaded is not None and not self.loaded.get("restores_early")

    def begin(self, scale: float) -> None:
        """Comes ahead of a step's first call."""
        is_lost, self._is_lost = self._is_lost, False
        if is_lost and not checkpoint.holds_state(self._names.values(), self._set):
            warnings.warn(
                "the checkpoint lacks some rank's codec state, so residuals start afresh: save "
                "optimizer.state_dict(all_ranks=True), or one on each rank",
                stacklevel=2,
            )
        self.scaled.begin({} if self._is_coded is False else self._names, scale)

    def note_calls(self, parameters: Iterable[Tensor]) -> None:
        """HVD_CODEC may be set on other ranks only, so a dense call's plan has to tell."""
        if self._is_coded is None and (first := next(iter(parameters), None)) is not None:
            plan = stats_of(self.name(first), process_set=self._set)
            self._is_coded = plan.codec != "none" or plan.bypassed is not None

    def note_unscale(self, scaler: GradScaler, flags: Overflows) -> None:
        self.scaled.follow(scaler)
        if self._is_coded and self.is_marked and overflowed(flags):
            self.scaled.rollback(self._names)

    def has_some(self) -> bool:
        return bool(self._is_coded and self._names) and checkpoint.is_possible(self._set)

    def take(self, all_ranks: bool) -> dict[str, Any]:
        names = {self.labels[parameter]: name for parameter, name in self._names.items()}
        return {
            "shapes": {self.labels[parameter]: list(parameter.shape) for parameter in self._names},
            "loss_scale": self.scaled.units,
            "restores_early": self.restores_early,
            **checkpoint.take(names, all_ranks, self._set),
        }

    def restore(self, may_communicate: bool) -> None:
        """Restores what was loaded, if every rank has its own share. Else the state stays."""
        saved, self.loaded = self.loaded, None
        is_whole = may_communicate and checkpoint.is_whole(saved, self._set)
        if not saved:
            return
        alike = {p: it for p, it in self.labels.items() if saved["shapes"].get(it) == [*p.shape]}
        if is_whole:
            names = {label: self.name(parameter) for parameter, label in alike.items()}
            self.scaled.note_load(saved["loss_scale"])
            checkpoint.restore(saved, names, set(names), False, self._set, self._averages)
            self._is_coded = self._is_coded is not False
        self._is_lost = saved["needed"] and not is_whole
        self.restores_early |= bool(saved.get("restores_early"))
