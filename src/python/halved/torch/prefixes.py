"""Each hooked model's calls have names with a prefix of their own."""

import contextlib
import weakref
from collections.abc import Iterable

import torch

from .. import state
from ..errors import Error
from ..library import Op
from .tensors import tensors

_models = 0
# By process set and prefix: the hook, and the names of its calls.
_claims: dict[tuple[int, str], tuple[weakref.ref[object], list[str]]] = {}


def _numbered(process_set: int) -> str:
    """Ranks may have hooked different numbers of models, in other sets."""
    global _models
    mine = torch.tensor(_models, device="cpu")
    number = int(tensors.allreduce(mine, Op.MAX, name="ddp", codec="none", process_set=process_set))
    _models = number + 1
    return f"ddp{number}"


def claim(hook: object, name: str | None, parameters: Iterable[str], process_set: int) -> str:
    """Collective. Gives a prefix that has no state, and frees that of hooks that are gone.

    A finalizer could not: the collector may run it inside the library, in an allocator.
    """
    prefix = f"{name or _numbered(process_set)}/"
    for key, (owner, names) in list(_claims.items()):
        if owner() is None or key == (process_set, prefix):
            del _claims[key]
            with contextlib.suppress(Error):  # its process set may be gone too
                for each in names:
                    state.drop(each, process_set=key[0])
    _claims[process_set, prefix] = weakref.ref(hook), [prefix + each for each in parameters]
    return prefix
