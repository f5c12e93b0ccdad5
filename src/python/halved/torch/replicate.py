"""Parameters, optimiser state and Python objects, sent between ranks."""

import importlib
import importlib.util
import io
import pickle
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..errors import ArgumentError
from . import starts
from .optimizer import CODEC_STATE, Distributed
from .pending import together
from .process_sets import ProcessSet, global_process_set

T = TypeVar("T")


# cloudpickle, which Horovod uses, also takes lambdas and local classes.
_PICKLER = "cloudpickle" if importlib.util.find_spec("cloudpickle") else "pickle"


def _dumps(obj: object) -> bytes:
    return bytes(importlib.import_module(_PICKLER).dumps(obj))


def _as_tensor(data: bytes | memoryview) -> Tensor:
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())


def _is_root(root_rank: int, process_set: ProcessSet) -> bool:
    process_set.number()
    return process_set.rank() == process_set.place_of(root_rank)


def _broadcast_bytes(
    make: Callable[[], bytes | memoryview], root_rank: int, name: str | None, ranks: ProcessSet
) -> memoryview | None:
    """Gives None on the root, which makes them. An allgather spares a call to learn how many."""
    is_root = _is_root(root_rank, ranks)
    data, _ = starts.allgather_made(lambda: _as_tensor(make() if is_root else b""), name, ranks)
    return None if is_root else data.numpy().data


def broadcast_object(
    obj: T,
    root_rank: int = 0,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> T:
    """Gives the root its own object back, and every other rank a pickled copy."""
    data = _broadcast_bytes(lambda: _dumps(obj), root_rank, name, process_set)
    return obj if data is None else pickle.loads(data)


def allgather_object(
    obj: Any, name: str | None = None, process_set: ProcessSet = global_process_set
) -> list[Any]:
    """Gives a pickled copy of each rank's object, in rank order."""
    data, sizes = starts.allgather_made(lambda: _as_tensor(_dumps(obj)), name, process_set)
    return [pickle.loads(part.numpy().data) for part in torch.split(data, sizes)]


def broadcast_parameters(
    params: Mapping[str, Tensor] | Iterable[Tensor] | Iterable[tuple[str, Tensor]],
    root_rank: int,
    process_set: ProcessSet = global_process_set,
) -> None:
    """Overwrites with the root's a `state_dict()`, `named_parameters()` or `parameters()`."""
    if isinstance(params, Tensor) or not isinstance(params, Iterable):
        raise ArgumentError(f"expected a dict or list of tensors, not {type(params).__name__}")
    entries = params.items() if isinstance(params, Mapping) else params
    named = [entry if isinstance(entry, tuple) else (None, entry) for entry in entries]
    for name, tensor in named:
        if not isinstance(tensor, Tensor):
            raise ArgumentError(f"{name or 'an entry'} is not a tensor but {type(tensor).__name__}")
    together(
        partial(starts.broadcast, tensor, root_rank, name, process_set, tensor)
        for name, tensor in named
    ).wait()


def broadcast_optimizer_state(
    optimizer: torch.optim.Optimizer,
    root_rank: int,
    model: torch.nn.Module | None = None,
    process_set: ProcessSet = global_process_set,
) -> None:
    """Gives every rank the root's state and options, whatever state it had.

    No step is taken to create state, so `model` is not needed.
    """

    def save() -> memoryview:
        state = optimizer.state_dict()
        codecs = state.get(CODEC_STATE)
        if codecs and len(codecs["codecs"]) < codecs["ranks"]:  # the root's own suits no other
            del state[CODEC_STATE]
        torch.save(state, file := io.BytesIO())
        return file.getbuffer()

    data = _broadcast_bytes(save, root_rank, "optimizer state", process_set)
    if data is not None:
        state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)
        optimizer.load_state_dict(state)
    if isinstance(optimizer, Distributed):
        optimizer._restore_codecs(process_set)
