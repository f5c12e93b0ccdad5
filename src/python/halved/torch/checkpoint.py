"""Codec state in a state_dict: plain values and tensors, which torch.load accepts by default."""

from collections.abc import Mapping
from typing import Any

import torch

from .. import job, state
from ..errors import Error, MismatchError
from ..reports import stats
from .tensors import tensors


def _on_any_rank(condition: bool, process_set: int) -> bool:
    flag = torch.tensor(condition, device="cpu")
    return bool(tensors.allreduce(flag, name="state_dict/vote", process_set=process_set))


def take(all_ranks: bool, process_set: int) -> dict[str, Any]:
    mine = torch.from_numpy(state.export())
    shares = {job.rank(process_set): mine}
    if all_ranks:
        handle = tensors.allgather_async(mine, name="state_dict", process_set=process_set)
        shares = dict(enumerate(torch.split(handle.wait(), handle.rows)))
    # Without residuals or the like, it holds only the counters behind random draws.
    return {"ranks": job.size(process_set), "needed": stats().state_bytes > 0, "codecs": shares}


def restore(saved: Mapping[str, Any], strict: bool, process_set: int) -> bool:
    """Whether the state was loaded: on all ranks, or on none."""
    rank, size = job.rank(process_set), job.size(process_set)
    mine = saved["codecs"].get(rank) if saved["ranks"] == size else None
    if _on_any_rank(mine is None, process_set):
        if not _on_any_rank(strict and saved["needed"], process_set):
            return False
        raise MismatchError(
            f"the codecs keep state on each of {size} ranks, but this state_dict has that of ranks "
            f"{list(saved['codecs'])} of {saved['ranks']}. Save one on each rank, or save "
            "state_dict(all_ranks=True); to start afresh, load with strict=False."
        )
    assert mine is not None
    previous, failure = state.export(), None
    try:
        state.restore(mine.cpu().contiguous().numpy())
    except Error as error:
        failure = error
    if _on_any_rank(failure is not None, process_set):
        state.restore(previous)
        raise failure or MismatchError("another rank could not load its codec state")
    return True
