"""Reduces each gradient as backpropagation yields it, for DistributedOptimizer.

The ranks also count who has which gradient. A rank sends zeros for one that only
others have, and one that no rank has stays None, so that the optimiser leaves its parameter alone.
"""

import contextlib
import math
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._compile import _disable_dynamo

from ..handle import SLICE, group
from ..library import Op
from . import in_flight
from .codec_state import CodecState
from .compression import split
from .counts import Counts, Reports, reports_of
from .pending import Pending
from .slots import Owner, Slot, call_name, slot_of
from .starts import Reduction
from .work import after_backward


def _sparse_dim(gradient: Tensor | None) -> int:
    return gradient.sparse_dim() if gradient is not None and gradient.is_sparse else 0


def _zeros(parameter: Tensor, sparse_dim: int) -> Tensor:
    if not sparse_dim:
        return torch.zeros_like(parameter)
    return torch.sparse_coo_tensor(
        parameter.new_empty((sparse_dim, 0), dtype=torch.int64),
        parameter.new_empty((0, *parameter.shape[sparse_dim:])),
        parameter.shape,
        check_invariants=False,
    )


class Gradients:
    """One optimiser's gradients. Its hooks go quiet once the optimiser is gone.

    `parameters` gives the optimiser's as they are now. Some of them have `labels`.
    """

    def __init__(
        self,
        how: Reduction,
        passes: int,
        groups: Sequence[Sequence[Tensor]],
        sparse_as_dense: bool,
        parameters: Callable[[], list[Tensor]],
        labels: Mapping[Tensor, str],
    ) -> None:
        self.how, self.passes, self.groups = how, passes, groups
        self.sparse_as_dense = sparse_as_dense
        self._parameters, self._labels = parameters, labels
        # Hashing a tensor is slow, so these tell when there is nothing new to look up.
        self._listed: list[int] = []
        self._unnamed: list[Tensor] = []
        self._set = how.process_set.number()
        self._size = how.process_set.size()
        self.codecs = CodecState(split(how.compression)[1], self._set, how.op == Op.AVERAGE)
        self._group_of = {parameter: members for members in groups for parameter in members}
        self._slots: dict[Tensor, Slot] = {}
        self._reports: Reports | None = None  # None for a rank that trains alone
        self._lock = threading.Lock()  # autograd has a thread for each device
        # What `finish` has left in each `.grad`, with its version, until the next pass or step.
        self.results: list[tuple[Tensor, Tensor, int]] | None = None
        # Of the step under way:
        self._scale: float | None = None
        self._has_news = self._is_touched = self._has_peeked = False

    def labels(self) -> dict[Tensor, str]:
        return {p: self._labels.get(p, f"[{index}]") for index, p in enumerate(self._parameters())}

    def adopt(self) -> None:
        """Hooks those that are trainable. Done at every step, since more may come or thaw."""
        self._list()
        owner: weakref.ref[Owner] | None = None if self._size == 1 else weakref.ref(self)
        for parameter, slot in self._slots.items():
            if not slot.is_hooked and parameter.requires_grad:
                slot.hook(parameter)
            slot.owner = owner

    def _list(self) -> None:
        before, self._listed = self._listed, list(map(id, self._parameters()))
        if self._listed != before:
            for parameter, label in self.labels().items():
                if parameter not in self._slots:
                    self._slots[parameter] = slot_of(parameter)
                    self.codecs.labels[parameter] = label
                    self._unnamed.append(parameter)

    def name_all(self) -> None:
        """Names depend on the order in which they are taken, so all ranks do this alike."""
        for parameter in self._unnamed:
            if not self._reports and self._size != 1:
                name = call_name(parameter, self.codecs.labels[parameter], self._set, "users")
                self._reports = reports_of(name, self._set)
            if parameter.requires_grad:
                self.codecs.name(parameter)
        self._unnamed = [parameter for parameter in self._unnamed if not parameter.requires_grad]

    # ---- During the backward pass ---------------------------------------------------------------

    @_disable_dynamo
    def count_pass(self, parameter: Tensor, slot: Slot) -> None:
        with self._lock:
            self.results = None
            if slot.sent is not None or slot.passes >= self.passes:
                raise AssertionError(
                    f"{self.codecs.name(parameter)} was computed more than backward_passes_per_step = "
                    f"{self.passes} times without a step() or synchronize() in between"
                )
            slot.passes += 1
            if slot.passes < self.passes:
                return
            ready = [(parameter, slot)]
            if self._group_of and (members := self._group_of.get(parameter)):
                ready = [(p, it) for p in members if p.requires_grad and (it := self._slots.get(p))]
                if any(it.passes < self.passes for _, it in ready):
                    return
            if self._scale is None and self.codecs.waits_for_step():
                return
            self._start(ready)
            for _, it in ready:
                if it.sent is not None:
                    in_flight.guard(it.sent, it.touch)
            if not self._has_news:
                self._has_news = True
                after_backward(self._report)

    def _open(self, scale: float | None = None) -> float:
        """Comes ahead of a step's first call, and gives the loss scale."""
        if self._scale is None:
            self._list()
            self.name_all()
            if self.codecs.loaded:
                self._restore()
            self._scale = scale or self.codecs.scaled.loss_scale()
            self.codecs.begin(self._scale)
        return self._scale

    def _start(self, slots: list[tuple[Tensor, Slot]]) -> None:
        self._open()
        with group() if len(slots) > 1 else contextlib.nullcontext():
            for parameter, slot in slots:
                if slot.sent is None and (gradient := parameter.grad) is not None:
                    slot.pending = self._reduce(gradient, self.codecs.name(parameter))
                    slot.sent, slot.sparse_dim = gradient, _sparse_dim(gradient)
                    slot.version = gradient._version

    def _reduce(self, gradient: Tensor, name: str) -> Pending[Tensor]:
        if not gradient.is_sparse:
            return self.how.allreduce_(gradient, name)
        if not self.sparse_as_dense:
            return self.how.sparse_allreduce(gradient, name).then(gradient.copy_)
        pending = self.how.allreduce_(gradient.to_dense(), name)
        return pending.then(lambda dense: gradient.copy_(dense.to_sparse(gradient.sparse_dim())))

    def _report(self) -> None:
        if self._has_news and self._reports:
            self._has_news = False
            self._reports.send(self._progress())

    def _progress(self) -> Counts:
        early = np.array([slot.sent is not None for slot in self._slots.values()], bool)
        return Counts(early, *np.zeros((3, len(early)), bool))

    # ---- Between it and the step ----------------------------------------------------------------

    def note_touch(self, slot: Slot) -> None:
        """The script needs a gradient's values. It may do so on this rank alone."""
        self._is_touched = True
        self._has_peeked |= not self._await(slot)

    def _await(self, slot: Slot) -> bool:
        """Waits for the slot's call, unless some rank has ended its pass without starting that.
        Such a rank starts it in `step`, and on its way there it may wait for this one."""
        if not slot.pending or slot.sent is None:
            return True
        self._report()
        while not slot.pending.done():
            if self._reports and self._reports.has_sum():
                counts, place = self._reports.sum(), list(self._slots.values()).index(slot)
                if place >= len(counts.early) or counts.early[place] < counts.ranks:
                    return False
            slot.pending.done(SLICE)
        if not slot.has_changed(None):  # or else `finish` must find it pending, and raise
            with torch.no_grad():
                slot.pending.finish()
            slot.pending, slot.version = None, slot.sent._version
        return True

    def in_flight(self) -> bool:
        """Whether calls have started, and the script has not looked at any of their results."""
        return self.has_started() and not self._is_touched

    def has_started(self) -> bool:
        return any(slot.sent is not None for slot in self._slots.values())

    def forget_passes(self) -> None:
        for slot in self._slots.values():
            slot.passes = 0

    def forget_results(self) -> None:
        if self._is_touched and self.has_started():  # the script has looked, and skips the step
            self.finish(is_skipped=True)
        self.results = None

    def is_reduced(self) -> bool:
        """Whether `finish` has run since the last pass. The script may have skipped that step."""
        return any(parameter.grad is not None for parameter, _, _ in self.results or ())

    def has_other_results(self) -> bool:
        return any(p.grad is not it or it._version != at for p, it, at in self.results or ())

    # ---- The step -------------------------------------------------------------------------------

    def finish(self, scale: float | None = None, is_skipped: bool = False) -> None:
        """Starts what backpropagation has not, waits for all, and leaves the results in `.grad`.

        `scale` is that of the gradients, if it is not the GradScaler's.
        """
        self.adopt()
        self.name_all()
        for slot in self._slots.values():
            if slot.sent is not None:
                in_flight.release(slot.sent)
        self._open(scale)
        slots = list(self._slots.items())
        changed = [(p, slot) for p, slot in slots if slot.has_changed(p.grad)]
        spoilt = [self.codecs.labels[parameter] for parameter, slot in changed if slot.pending]
        try:
            counts = self._start_rest(slots, bool(changed) or is_skipped)
        except Exception:
            self._close(slots)
            raise
        self._close(slots)
        self.results = [(p, it, it._version) for p, _ in slots if (it := p.grad) is not None]
        # A rank that has joined cannot roll back, and then no other may.
        self.codecs.is_marked = not counts or counts.scaled == self._size
        if counts and counts.changed:
            if counts.peeked or (counts.early[counts.holders > 0] < counts.ranks).any():
                raise AssertionError(
                    "gradients were changed or dropped while only some of them were reduced, so "
                    "ranks may now differ: call optimizer.synchronize() before clipping them or "
                    "skipping the step"
                )
            self.codecs.restores_early = True
        if spoilt:
            raise AssertionError(
                f"the gradient of {spoilt[0]} was replaced or added to while it was being reduced: "
                "call optimizer.synchronize() first"
            )

    def _start_rest(self, slots: list[tuple[Tensor, Slot]], has_changed: bool) -> Counts | None:
        if not self._reports:
            self._start(slots)
            return None
        early = self._progress().early
        keepers = np.array([parameter.grad is not None for parameter, _ in slots])
        dims = [_sparse_dim(p.grad) if it.sent is None else it.sparse_dim for p, it in slots]
        mine = Counts(early, early | keepers, keepers, np.array(dims))._replace(
            finishing=1, scaled=self._open() > 0, changed=has_changed, peeked=self._has_peeked
        )
        counts = self._reports.finish(mine, meanwhile=lambda: self._start(slots))
        if lacking := np.flatnonzero((counts.holders > 0) & ~keepers).tolist():
            for at in lacking:
                (parameter, slot), dim = slots[at], counts.sparse_dims[at] // counts.holders[at]
                parameter.grad = _zeros(parameter, int(dim)) if slot.sent is None else slot.sent
            self._start(slots)
            for at in lacking:
                if not counts.keepers[at]:  # the script has set it to None wherever it was
                    slots[at][0].grad = None
        return counts

    def _close(self, slots: list[tuple[Tensor, Slot]]) -> None:
        """An error is raised only once all calls have ended, so that it leaves none pending."""
        calls = [slot.pending for _, slot in slots if slot.pending]
        for pending in calls:
            pending.done(math.inf)
        if self._reports:
            self._reports.clear()
        dense = [p for p, it in slots if it.sent is not None and not it.sparse_dim]
        for _, slot in slots:
            slot.passes, slot.sent, slot.pending = 0, None, None
        self._scale = None
        self._has_news = self._is_touched = self._has_peeked = False
        with torch.no_grad():
            for pending in calls:
                pending.finish()
        self.codecs.note_calls(parameter for parameter in dense if parameter.numel())

    # ---- Codec state ----------------------------------------------------------------------------

    def state_dict(self, all_ranks: bool) -> Mapping[str, Any] | None:
        """None if no codec is in use."""
        if all_ranks:
            self.restore_together()
        if self.codecs.loaded or not self.codecs.has_some():
            return self.codecs.loaded
        for slot in self._slots.values():
            if slot.pending and slot.sent is not None:
                in_flight.release(slot.sent)
                has_ended = self._await(slot)
                in_flight.guard(slot.sent, slot.touch)
                if not has_ended and not all_ranks:
                    warnings.warn(
                        "this state_dict lacks the codecs' state, which is in use until step()",
                        stacklevel=3,
                    )
                    return None
        return self.codecs.take(all_ranks)

    def restore_together(self) -> None:
        """Collective. Restores what was loaded without waiting for the next step."""
        if self._slots:
            self.name_all()
            self.codecs.restore(may_communicate=True)

    def _restore(self) -> None:
        """The ranks that have loaded have started no call, so if all have, they can still agree."""
        if self._reports:
            self._reports.send(self._progress()._replace(restoring=1))
        self.codecs.restore(not self._reports or self._reports.sum().restoring == self._size)
