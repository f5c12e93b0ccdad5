"""Keeps codec state in step with a GradScaler, whether or not the script names it.

A residual is in the units of the gradients that left it, so it must be rescaled when the loss scale
changes. A step that overflows is skipped, so what it did to the state must be taken back. PyTorch
has no hook for either, so `install` wraps two methods of GradScaler and of each of its subclasses.
"""

import functools
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from torch import Tensor
from torch._compile import _disable_dynamo
from torch.amp.grad_scaler import GradScaler
from torch.optim import Optimizer

from .. import state

Overflows = dict[Any, Tensor]  # GradScaler's flag for each device

_latest: weakref.ref[GradScaler] | None = None  # to have scaled a loss
_states: weakref.WeakKeyDictionary[GradScaler, tuple[Tensor, int, dict[str, Any]]]
_states = weakref.WeakKeyDictionary()


@_disable_dynamo
def state_of(scaler: GradScaler | None) -> dict[str, Any]:
    """Its state_dict. Reading that waits for the GPU, so it is kept until the scale is written."""
    scale = getattr(scaler, "_scale", None)
    if scaler is None or not isinstance(scale, Tensor) or scale.is_inference():
        return scaler.state_dict() if scaler else {}
    known = _states.get(scaler)
    if not known or known[0] is not scale or known[1] != scale._version:
        known = _states[scaler] = scale, scale._version, scaler.state_dict()
    return known[2]


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def overflowed(flags: Overflows) -> bool:
    return any(flag.item() for flag in flags.values())


class ScaledState:
    """The codec state of some parameters. All ranks must begin and roll back alike.

    With a `given` scaler, the owner unscales what codecs see, and so the state is never scaled.
    """

    def __init__(self, process_set: int, given: GradScaler | None = None) -> None:
        self.given = self.scaler = given
        self.units = 0.0  # the loss scale that the state has; 0 if that is not known
        self._process_set = process_set
        self._marked: Mapping[Tensor, str] = {}
        self._is_new = True

    def loss_scale(self) -> float:
        """That of the pass under way, or 0. Until a scaler has been seen to unscale these
        gradients, the first pass goes by the one that last scaled a loss."""
        scaler = self.scaler or (_latest() if _latest and self._is_new else None)
        return float(state_of(scaler).get("scale", 0))

    def begin(self, names: Mapping[Tensor, str], scale: float, mark: bool = True) -> None:
        """Comes ahead of a pass's calls."""
        units = 1.0 if self.given or (self._is_new and self.units and not scale) else scale
        if units and self.units and units != self.units:
            for name in names.values():
                state.rescale(units / self.units, name, process_set=self._process_set)
        self.units, self._is_new = units, False
        if mark:
            self._marked = dict(names) if scale else {}
            for name in self._marked.values():
                state.mark(name, process_set=self._process_set)

    def follow(self, scaler: GradScaler) -> None:
        """Takes the scaler that has just unscaled these gradients for theirs."""
        if not self.given and scaler is not self.scaler:
            self.scaler, self.units = scaler, scaler.get_scale()

    def rollback(self, parameters: Iterable[Tensor]) -> None:
        for parameter in parameters:
            if name := self._marked.get(parameter):
                state.rollback(name, process_set=self._process_set)

    def note_load(self, units: float) -> None:
        """Loading a checkpoint loses the marks, even if it fails."""
        self.units, self._marked, self._is_new = units, {}, True


class Observer:
    """Is told whenever a GradScaler has checked some optimiser's gradients, while it lives."""

    def __init__(self) -> None:
        _observers.add(self)

    def note_unscale(self, scaler: GradScaler, optimizer: Optimizer, flags: Overflows) -> None:
        raise NotImplementedError


_observers: weakref.WeakSet[Observer] = weakref.WeakSet()
_unscaling: set[GradScaler] = set()  # so that a subclass's call of its parent counts once


def _noting_scale(scale: Callable[..., Any]) -> Callable[..., Any]:
    def noting(self: GradScaler, *arguments: Any, **keywords: Any) -> Any:
        global _latest
        _latest = weakref.ref(self)
        scaled = scale(self, *arguments, **keywords)
        if _observers:
            state_of(self)  # now, so that the backward pass need not wait
        return scaled

    return noting


def _noting_unscale(unscale: Callable[..., Any]) -> Callable[..., Any]:
    """Both `unscale_` and the check for a fused optimiser come here."""

    @_disable_dynamo
    def noting(self: GradScaler, optimizer: Optimizer, *more: Any, **named: Any) -> Any:
        check = functools.partial(unscale, self, optimizer, *more, **named)
        if self in _unscaling:
            return check()
        _unscaling.add(self)
        try:
            around = getattr(optimizer, "_around_unscale", None)
            flags = around(self, check) if around else check()
        finally:
            _unscaling.remove(self)
        for observer in list(_observers):
            observer.note_unscale(self, optimizer, flags)
        return flags

    return noting


def _wrap(kind: type[GradScaler]) -> None:
    for name, noting in ("scale", _noting_scale), ("_unscale_grads_", _noting_unscale):
        method = getattr(kind, name)
        if not hasattr(method, "_is_noted"):
            wrapper: Any = functools.wraps(method)(noting(method))
            wrapper._is_noted = True
            setattr(kind, name, wrapper)
    for subclass in kind.__subclasses__():
        _wrap(subclass)


def install() -> None:
    def wrap_new(kind: type[GradScaler], /, **keywords: Any) -> None:
        super(GradScaler, kind).__init_subclass__(**keywords)
        _wrap(kind)

    _wrap(GradScaler)
    GradScaler.__init_subclass__ = classmethod(wrap_new)  # type: ignore[assignment]
