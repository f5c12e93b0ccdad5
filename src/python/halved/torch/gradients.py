"""Reduces each gradient as backpropagation yields it, for DistributedOptimizer."""

import collections
import math
import threading
import warnings
import weakref
from collections.abc import Iterable, Mapping, MutableMapping, Sequence

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from ..handle import group
from .pending import Pending
from .starts import Reduction


class _Slot:
    """A parameter's hook, and what it knows. Optimisers that share the parameter share this."""

    def __init__(self) -> None:
        self.owner: weakref.ref[Gradients] | None = None  # the latest to have asked for it
        self.names: dict[int, str] = {}  # of its calls, by process set
        self.passes = 0
        self.pending: Pending[Tensor] | None = None
        self.version = 0  # of the gradient, when its call started
        self.sparse_dim: int | None = None  # of the latest gradient, if that was sparse

    def __call__(self, parameter: Tensor) -> None:
        if owner := self.owner and self.owner():
            owner.count_pass(parameter)

    def unshared(self, incoming: Tensor | None) -> Tensor | None:
        """Autograd may keep a view as `.grad`, though the backward pass still reads its memory."""
        if incoming is None or incoming._base is None or not (self.owner and self.owner()):
            return None
        return incoming.clone()


_slots: MutableMapping[Tensor, _Slot] = WeakTensorKeyDictionary()
_name_uses: collections.Counter[tuple[int, str]] = collections.Counter()


def _slot_of(parameter: Tensor) -> _Slot:
    if parameter not in _slots:
        _slots[parameter] = _Slot()
        parameter.register_hook(_slots[parameter].unshared)  # type: ignore[no-untyped-call]
        parameter.register_post_accumulate_grad_hook(_slots[parameter])  # type: ignore[no-untyped-call]
    return _slots[parameter]


def call_name(parameter: Tensor, label: str, process_set: int) -> str:
    """Codec state lives under it, so two models' equal labels must give different names."""
    names = _slot_of(parameter).names
    if process_set not in names:
        _name_uses[process_set, label] += 1
        uses = _name_uses[process_set, label]
        names[process_set] = f"gradient.{label}" + (f"#{uses}" if uses > 1 else "")
    return names[process_set]


def _zeros(parameter: Tensor, sparse_dim: int | None) -> Tensor:
    if sparse_dim is None:
        return torch.zeros_like(parameter)
    return torch.sparse_coo_tensor(
        parameter.new_empty((sparse_dim, 0), dtype=torch.int64),
        parameter.new_empty((0, *parameter.shape[sparse_dim:])),
        parameter.shape,
        check_invariants=False,
    )


class Gradients:
    """One optimiser's gradients. Its hooks go quiet once the optimiser is gone."""

    def __init__(
        self, how: Reduction, passes: int, groups: Iterable[Sequence[Tensor]], sparse_as_dense: bool
    ) -> None:
        self.passes = passes
        self.is_fresh = True  # whether `.grad` has yet to be reduced
        self._how = how
        self._sparse_as_dense = sparse_as_dense
        self._alone = how.process_set.size() == 1
        self._groups = {parameter: members for members in groups for parameter in members}
        self._slots: dict[Tensor, _Slot] = {}
        self._names: dict[Tensor, str] = {}
        self._lock = threading.Lock()  # autograd has a thread for each device

    def adopt(self, labels: Mapping[Tensor, str]) -> None:
        """Hooks those that are trainable. One that is frozen later goes on, with zeros."""
        for parameter, label in labels.items():
            if parameter.requires_grad and parameter not in self._slots:
                self._slots[parameter] = _slot_of(parameter)
                self._names[parameter] = call_name(parameter, label, self._how.process_set.number())
        for slot in self._slots.values():
            slot.owner = None if self._alone else weakref.ref(self)

    def count_pass(self, parameter: Tensor) -> None:
        with self._lock:
            self.is_fresh = True
            slot = self._slots[parameter]
            if slot.pending or slot.passes >= self.passes:
                raise AssertionError(
                    f"{self._names[parameter]} was computed more than backward_passes_per_step = "
                    f"{self.passes} times without a step() or synchronize() in between"
                )
            slot.passes += 1
            members = self._groups.get(parameter, (parameter,))
            if all(self._slots[p].passes >= self.passes for p in members if p in self._slots):
                self._start(p for p in members if p in self._slots)

    def in_flight(self) -> bool:
        return any(slot.pending for slot in self._slots.values())

    def forget_passes(self) -> None:
        for slot in self._slots.values():
            slot.passes = 0

    def finish(self) -> None:
        """Starts what backpropagation has not, waits for all, and leaves the results in `.grad`."""
        self._start(p for p in self._slots if p.grad is not None or not self._alone)
        started = {p: slot.pending for p, slot in self._slots.items() if slot.pending}
        for parameter in started:
            self._warn_if_changed(parameter)
        for pending in started.values():
            pending.done(math.inf)
        for slot in self._slots.values():
            slot.passes, slot.pending = 0, None
        self.is_fresh = False
        for parameter, pending in started.items():
            if (result := pending.finish()).is_sparse:
                parameter.grad = result

    def _warn_if_changed(self, parameter: Tensor) -> None:
        if parameter.grad is None or parameter.grad._version != self._slots[parameter].version:
            warnings.warn(
                "a gradient was changed while it was being reduced, so ranks may now differ: call "
                "optimizer.synchronize() before clipping, unscaling or clearing gradients",
                stacklevel=2,
            )

    def _start(self, parameters: Iterable[Tensor]) -> None:
        with group():
            for parameter in parameters:
                slot = self._slots[parameter]
                if slot.pending:
                    continue
                if parameter.grad is None:  # other ranks may have used the parameter
                    parameter.grad = _zeros(parameter, slot.sparse_dim)
                gradient = parameter.grad
                slot.sparse_dim = gradient.sparse_dim() if gradient.is_sparse else None
                slot.pending = self._reduce(gradient, self._names[parameter])
                slot.version = gradient._version

    def _reduce(self, gradient: Tensor, name: str) -> Pending[Tensor]:
        if not gradient.is_sparse:
            return self._how.allreduce_(gradient, name)
        if not self._sparse_as_dense:
            return self._how.sparse_allreduce(gradient, name)
        pending = self._how.allreduce_(gradient.to_dense(), name)
        return pending.then(lambda dense: dense.to_sparse(gradient.sparse_dim()))
