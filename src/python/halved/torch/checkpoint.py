"""Codec state in a state_dict: plain values and tensors, which torch.load accepts by default.

`names` maps each key in the state_dict to the name of its calls.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import job, measurement, state
from ..errors import ArgumentError, Error, MismatchError
from ..handle import group
from ..library import is_forked
from ..reports import stats_of
from .tensors import tensors

Share = dict[str, Tensor]  # one rank's


def _on_any_rank(condition: bool, process_set: int) -> bool:
    flag = torch.tensor(condition, device="cpu")
    return bool(tensors.allreduce(flag, name="ddp/vote", codec="none", process_set=process_set))


def _export(names: Mapping[str, str], process_set: int) -> Share:
    return {
        key: torch.from_numpy(state.export(name, process_set=process_set))
        for key, name in names.items()
    }


def _import(share: Share, names: Mapping[str, str], process_set: int) -> None:
    for key, name in names.items():
        if key in share:
            state.restore(share[key].cpu().contiguous().numpy(), name, process_set=process_set)
        else:
            state.drop(name, process_set=process_set)


def _import_from_all(
    shares: list[Share], names: Mapping[str, str], averages: bool, process_set: int
) -> None:
    """State is kept for the sum, so an average needs more of it if there are more ranks."""
    for key, name in names.items():
        if key not in shares[0]:
            state.drop(name, process_set=process_set)
            continue
        joined = np.concatenate([share[key].cpu().numpy() for share in shares])
        state.restore(joined, name, process_set=process_set, any_layout=True)
        if averages:
            state.rescale(job.size(process_set) / len(shares), name, process_set=process_set)


def _gather(mine: Share, process_set: int) -> dict[int, Share]:
    with group():
        handles = {
            key: tensors.allgather_async(data, name=f"ddp/gather/{key}", process_set=process_set)
            for key, data in mine.items()
        }
    parts = {key: torch.split(handle.wait(), handle.rows) for key, handle in handles.items()}
    return {r: {key: parts[key][r] for key in mine} for r in range(job.size(process_set))}


def _holds_state(name: str, process_set: int) -> bool:
    """Residuals or the like, and not just the counter behind random draws."""
    try:
        return stats_of(name, process_set=process_set).state_bytes > 0
    except ArgumentError:  # it has had no call
        return False


def holds_state(names: Iterable[str], process_set: int) -> bool:
    return any(_holds_state(name, process_set) for name in names)


def is_possible(process_set: int) -> bool:
    """A script may also save after it has shut Halved down, or in a fork."""
    return job.is_initialized() and not is_forked() and job.in_process_set(process_set)


def _own_share(saved: Mapping[str, Any], process_set: int) -> Share | None:
    same_size = saved["ranks"] == job.size(process_set)
    return saved["codecs"].get(job.rank(process_set)) if same_size else None


def _has_all_shares(saved: Mapping[str, Any]) -> bool:
    return bool(0 < len(saved["codecs"]) == saved["ranks"])


def is_whole(saved: Mapping[str, Any] | None, process_set: int) -> bool:
    """Collective. Whether every rank has its own share, or else all ranks'."""
    is_enough = saved and (_own_share(saved, process_set) is not None or _has_all_shares(saved))
    return not _on_any_rank(not is_enough, process_set)


def take(names: Mapping[str, str], all_ranks: bool, process_set: int) -> dict[str, Any]:
    mine = _export(names, process_set)
    return {
        "ranks": job.size(process_set),
        "profile": measurement.export(process_set),
        "needed": holds_state(names.values(), process_set),
        "codecs": _gather(mine, process_set) if all_ranks else {job.rank(process_set): mine},
    }


def _refuse_other_model(mine: Share, names: Mapping[str, str], alike: set[str]) -> None:
    if odd := sorted({*mine, *names} - alike):
        raise MismatchError(f"the state is of another model: they differ in {', '.join(odd[:5])}")


def _import_saved(
    saved: Mapping[str, Any],
    names: Mapping[str, str],
    keys: set[str],
    averages: bool,
    process_set: int,
) -> None:
    if (mine := _own_share(saved, process_set)) is not None:
        try:
            return _import({key: mine[key] for key in keys}, names, process_set)
        except MismatchError:  # as many ranks as before, but on other nodes
            if not _has_all_shares(saved):
                raise
    shares = [{key: saved["codecs"][rank][key] for key in keys} for rank in range(saved["ranks"])]
    _import_from_all(shares, names, averages, process_set)


def restore(
    saved: Mapping[str, Any],
    names: Mapping[str, str],
    alike: set[str],
    strict: bool,
    process_set: int,
    averages: bool = True,
) -> None:
    """Changes the state on all ranks, or raises on all. Keys in `alike` have the shape saved."""
    afresh = not is_whole(saved, process_set)
    previous, failure = _export(names, process_set), None
    try:
        if strict and saved["codecs"]:
            _refuse_other_model(next(iter(saved["codecs"].values())), names, alike)
        if strict and afresh and saved["needed"]:
            raise MismatchError(
                f"the codecs keep state on each rank, but this state_dict has that of "
                f"ranks {list(saved['codecs'])} of {saved['ranks']}. Save one on each rank, or "
                "save state_dict(all_ranks=True); to start afresh, load with strict=False."
            )
        if not afresh:
            _import_saved(saved, names, alike, averages, process_set)
    except Error as error:
        failure = error
    if _on_any_rank(failure is not None, process_set):
        _import(previous, names, process_set)
        raise failure or MismatchError("another rank could not load its codec state")
    if afresh:
        _import({}, names, process_set)
    measurement.resume(saved.get("profile", ""), process_set)
