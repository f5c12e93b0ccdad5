"""Reduces each gradient as backpropagation yields it, for DistributedOptimizer.

Once a step, the ranks also count who has which gradient. A rank sends zeros for one that only
others have, and one that no rank has stays None, so that the optimiser leaves its parameter alone.
"""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch._compile import _disable_dynamo

from ..arrays import Array, arrays
from ..handle import Handle, group
from . import in_flight
from .codec_state import CodecState
from .compression import split
from .pending import Pending
from .slots import Slot, call_name, slot_of
from .starts import Reduction
from .work import is_in_backward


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


class _Counts(NamedTuple):
    """Sums over the ranks, to which one that has joined adds nothing."""

    ranks: int
    scaled: int  # those that know of a GradScaler, and so mark their codec state
    loaded: int  # those that have codec state from a checkpoint to restore
    users: list[int]  # for each parameter, those that have its gradient
    sparse_dims: list[int]


class Gradients:
    """One optimiser's gradients. Its hooks go quiet once the optimiser is gone.

    `labels` gives the optimiser's parameters as they are now, each with its label.
    """

    def __init__(
        self,
        how: Reduction,
        passes: int,
        groups: Sequence[Sequence[Tensor]],
        sparse_as_dense: bool,
        labels: Callable[[], Mapping[Tensor, str]],
    ) -> None:
        self.how, self.passes, self.groups = how, passes, groups
        self.sparse_as_dense = sparse_as_dense
        self.labels = labels
        self._set = how.process_set.number()
        self._size = how.process_set.size()
        self.codecs = CodecState(split(how.compression)[1], self._set)
        self._group_of = {parameter: members for members in groups for parameter in members}
        self._slots: dict[Tensor, Slot] = {}
        self._count_name = ""
        self._lock = threading.Lock()  # autograd has a thread for each device
        self._is_reduced = False
        # Of the step under way:
        self._scale: float | None = None
        self._counting: Handle[Array] | None = None
        self._counts: _Counts | None = None

    def adopt(self) -> None:
        """Hooks those that are trainable. Done at every step, since more may come or thaw."""
        for parameter, label in self.labels().items():
            if parameter not in self._slots:
                self._slots[parameter], self.codecs.labels[parameter] = slot_of(parameter), label
        for parameter, slot in self._slots.items():
            if parameter.requires_grad and not slot.is_hooked:
                slot.hook(parameter)
            slot.owner = None if self._size == 1 else weakref.ref(self)

    def name_all(self) -> None:
        """Names depend on the order in which they are taken, so all ranks do this alike."""
        for parameter, label in self.codecs.labels.items():
            if not self._count_name:
                self._count_name = call_name(parameter, label, self._set, "users")
            if parameter.requires_grad:
                self.codecs.name(parameter)

    # ---- During the backward pass ---------------------------------------------------------------

    @_disable_dynamo
    def count_pass(self, parameter: Tensor) -> None:
        with self._lock:
            self._is_reduced = False
            slot = self._slots[parameter]
            if slot.sent is not None or slot.passes >= self.passes:
                raise AssertionError(
                    f"{self.codecs.name(parameter)} was computed more than backward_passes_per_step = "
                    f"{self.passes} times without a step() or synchronize() in between"
                )
            slot.passes += 1
            members = self._group_of.get(parameter, (parameter,))
            awaited = [p for p in members if p in self._slots and p.requires_grad]
            if not self.codecs.loaded and all(
                self._slots[p].passes >= self.passes for p in awaited
            ):
                self._start(awaited)
            elif self.codecs.loaded and slot.passes == self.passes and parameter.grad is not None:
                in_flight.guard(parameter.grad, self._await)

    def _open(self) -> float:
        """Comes ahead of a step's first call, and gives the loss scale."""
        if self._scale is None:
            self.name_all()
            self._scale = self.codecs.scaled.loss_scale()
            if not self.codecs.loaded:
                self.codecs.begin(self._scale)
        return self._scale

    def _start(self, parameters: Iterable[Tensor]) -> None:
        self._open()
        with group():
            for parameter in parameters:
                slot, gradient = self._slots[parameter], parameter.grad
                if slot.sent is None and gradient is not None:
                    slot.pending = self._reduce(gradient, self.codecs.name(parameter))
                    slot.sent, slot.sparse_dim = gradient, _sparse_dim(gradient)
                    slot.version = gradient._version
                    in_flight.guard(gradient, self._await)

    def _reduce(self, gradient: Tensor, name: str) -> Pending[Tensor]:
        if not gradient.is_sparse:
            return self.how.allreduce_(gradient, name)
        if not self.sparse_as_dense:
            return self.how.sparse_allreduce(gradient, name).then(gradient.copy_)
        pending = self.how.allreduce_(gradient.to_dense(), name)
        return pending.then(lambda dense: gradient.copy_(dense.to_sparse(gradient.sparse_dim())))

    # ---- After it -------------------------------------------------------------------------------

    def in_flight(self) -> bool:
        return any(slot.pending for slot in self._slots.values())

    def is_reduced(self) -> bool:
        """Whether `.grad` holds the results of `finish`. A module's zero_grad clears them."""
        return self._is_reduced and any(p.grad is not None for p in self._slots)

    def forget_passes(self) -> None:
        for slot in self._slots.values():
            slot.passes = 0

    def forget_results(self) -> None:
        if self._counting:  # the script has waited by touching a gradient, and skips the step
            self.finish()
        self._is_reduced = False

    def finish(self) -> None:
        """Starts what backpropagation has not, waits for all, and leaves the results in `.grad`."""
        changed = any(slot.has_changed() for slot in self._slots.values() if not slot.pending)
        self._start_rest(always_count=True)
        self._wait(self._slots)
        counts = self._counts
        try:
            self._collect(self._slots)
            slots = self._slots.items()
            self.codecs.note_calls(
                p for p, it in slots if it.sent is not None and not it.sparse_dim and p.numel()
            )
        finally:
            for slot in self._slots.values():
                slot.passes, slot.sent = 0, None
            self._scale = self._counting = self._counts = None
            self._is_reduced = True
        # A rank that has joined cannot roll back, and then no other may.
        self.codecs.is_marked = not counts or counts.scaled == self._size
        if changed and counts and any(0 < users < counts.ranks for users in counts.users):
            raise AssertionError(
                "gradients were changed while some rank still lacked one of them, so ranks may now "
                "differ: call optimizer.synchronize() before clipping them"
            )

    def _await(self, gradient: Tensor | None) -> None:
        """The script has touched a gradient. It may do so on this rank alone, so this waits for
        no more than it must, and the step goes on until `finish`."""
        if is_in_backward():
            wanted = [p for p, slot in self._slots.items() if slot.sent is gradient]
        else:
            self._start_rest(always_count=False)
            wanted = list(self._slots)
        self._wait(wanted)
        self._collect(wanted)

    def _start_rest(self, always_count: bool) -> None:
        self.adopt()
        self.name_all()
        for parameter, slot in self._slots.items():
            if slot.sent is None and parameter.grad is not None:
                in_flight.release(parameter.grad)
        if self._size != 1 and self._slots and not self._counting:
            self._counting = self._count()
        if not self.codecs.loaded:
            self._start(self._slots)
        lacks = any(p.requires_grad and slot.sent is None for p, slot in self._slots.items())
        if self._counting and not self._counts and (always_count or lacks or self.codecs.loaded):
            self._counts = self._read_counts(self._counting)
        if self.codecs.loaded:
            self._restore()
        if self._counts:
            usage = zip(self._slots, self._counts.users, self._counts.sparse_dims, strict=False)
            for parameter, users, sparse_dims in usage:
                if users and parameter.grad is None and self._slots[parameter].sent is None:
                    parameter.grad = _zeros(parameter, sparse_dims // users)
        self._start(self._slots)

    def _count(self) -> Handle[Array]:
        slots = self._slots.items()
        mine = [
            *(1, self._open() > 0, bool(self.codecs.loaded)),
            *(slot.sent is not None or p.grad is not None for p, slot in slots),
            *(_sparse_dim(p.grad) if slot.sent is None else slot.sparse_dim for p, slot in slots),
        ]
        return arrays.allreduce_async(
            np.array(mine, np.int32), name=self._count_name, priority=1, process_set=self._set
        )

    def _read_counts(self, counting: Handle[Array]) -> _Counts:
        counting.done(math.inf)
        self._counting = None  # so that an error is not raised again in the next step
        ranks, scaled, loaded, *rest = counting.wait().tolist()
        self._counting = counting
        return _Counts(ranks, scaled, loaded, rest[: len(rest) // 2], rest[len(rest) // 2 :])

    def _wait(self, parameters: Iterable[Tensor]) -> None:
        for slot in map(self._slots.__getitem__, parameters):
            if slot.pending and slot.sent is not None:
                in_flight.release(slot.sent)
                slot.pending.done(math.inf)

    def _collect(self, parameters: Iterable[Tensor]) -> None:
        """Takes the results of calls that have ended. An error leaves none of them pending."""
        ended, spoilt = [], []
        for parameter in parameters:
            slot, now = self._slots[parameter], parameter.grad
            if slot.pending and slot.sent is not None:
                ended.append((slot, slot.sent, slot.pending))
                slot.pending = None
                if slot.has_changed() or not (now is None or now is slot.sent):
                    spoilt.append(self.codecs.labels[parameter])
        with torch.no_grad():
            for slot, gradient, pending in ended:
                pending.finish()
                slot.version = gradient._version
        if spoilt:
            raise AssertionError(
                f"the gradient of {spoilt[0]} was replaced or added to while it was being reduced: "
                "call optimizer.synchronize() first"
            )

    # ---- Codec state ----------------------------------------------------------------------------

    def state_dict(self, all_ranks: bool) -> Mapping[str, Any] | None:
        """None if no codec is in use."""
        if all_ranks and self._slots:
            self.name_all()
            self.codecs.restore(may_communicate=True)
        if self.codecs.loaded or not self.codecs.has_some():
            return self.codecs.loaded
        if self.in_flight():
            self._await(None)
        return self.codecs.take(all_ranks)

    def _restore(self) -> None:
        """The ranks that have loaded have started no call, so if all have, they can still agree."""
        scale = self._open()
        self.codecs.restore(not self._counts or self._counts.loaded == self._size)
        self.codecs.begin(self.codecs.scaled.loss_scale() or scale)
