"""What DistributedOptimizer attaches to each parameter: its hooks, and the names of its calls."""

import collections
import weakref
from collections.abc import MutableMapping
from typing import Protocol

from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from .pending import Pending


class Owner(Protocol):
    def count_pass(self, parameter: Tensor, slot: "Slot") -> None: ...

    def note_touch(self, slot: "Slot") -> None: ...


class Slot:
    """A parameter's hook, and what it knows. Optimisers that share the parameter share this."""

    def __init__(self) -> None:
        self.owner: weakref.ref[Owner] | None = None  # the latest to have asked for it
        self.is_hooked = False
        self.names: dict[tuple[int, str], str] = {}  # of its calls, by process set and kind
        self.passes = 0
        self.sent: Tensor | None = None  # the gradient, from its call's start until the step
        self.pending: Pending[Tensor] | None = None
        self.version = 0  # of that gradient, when its call last started or ended
        self.sparse_dim = 0  # of that gradient, or 0 if it is dense

    def __call__(self, parameter: Tensor) -> None:
        if owner := self.owner and self.owner():
            owner.count_pass(parameter, self)

    def touch(self) -> None:
        if owner := self.owner and self.owner():
            owner.note_touch(self)

    def unshared(self, incoming: Tensor | None) -> Tensor | None:
        """Autograd may keep a view as `.grad`, though the backward pass still reads its memory."""
        if incoming is None or incoming._base is None or not (self.owner and self.owner()):
            return None
        return incoming.clone()

    def has_changed(self, now: Tensor | None) -> bool:
        """Whether the gradient that was sent has been written to, or replaced by `now`."""
        if self.sent is None:
            return False
        return self.sent._version != self.version or not (now is None or now is self.sent)

    def hook(self, parameter: Tensor) -> None:
        parameter.register_hook(self.unshared)  # type: ignore[no-untyped-call]
        parameter.register_post_accumulate_grad_hook(self)  # type: ignore[no-untyped-call]
        self.is_hooked = True


_slots: MutableMapping[Tensor, Slot] = WeakTensorKeyDictionary()
_name_uses: collections.Counter[tuple[int, str]] = collections.Counter()


def slot_of(parameter: Tensor) -> Slot:
    if parameter not in _slots:
        _slots[parameter] = Slot()
    return _slots[parameter]


def call_name(parameter: Tensor, label: str, process_set: int, kind: str = "gradient") -> str:
    """Codec state lives under it, so two models' equal labels must give different names."""
    names, name = slot_of(parameter).names, f"{kind}.{label}"
    if (process_set, kind) not in names:
        _name_uses[process_set, name] += 1
        uses = _name_uses[process_set, name]
        names[process_set, kind] = name + (f"#{uses}" if uses > 1 else "")
    return names[process_set, kind]
