"""A hook's state_dict in a checkpoint's folder, as one file for each rank."""

import os
import pickle
import re
from pathlib import Path
from typing import Any

import torch

from .. import job
from ..errors import FileError


def stem(label: str, process_set: int) -> str:
    """Models on different subgroups may share a checkpoint."""
    members = job.members_of(process_set)
    return f"halved-{label}" + (f"-from{members[0]}" if members[0] else "")


def write(
    saved: dict[str, Any], folder: str | os.PathLike[str], label: str, process_set: int
) -> None:
    path = Path(folder, f"{stem(label, process_set)}-rank{job.rank(process_set)}.pt")
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(saved, partial := path.with_suffix(".partial"))
    partial.replace(path)


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, mmap=True, weights_only=True))
    except (OSError, RuntimeError, pickle.UnpicklingError) as error:
        raise FileError(f"{path} does not load: {error}") from None


def merge(saved: dict[str, Any], another_ranks: dict[str, Any]) -> None:
    saved["codecs"] |= another_ranks["codecs"]
    saved["needed"] |= another_ranks["needed"]


def read(folder: str | os.PathLike[str], label: str, process_set: int) -> dict[str, Any] | None:
    """One state_dict with the shares that this rank can see. A job of more ranks may have left
    files there before, so the lowest rank's says how many count."""
    pattern = re.compile(re.escape(stem(label, process_set)) + r"-rank(\d+)\.pt")
    paths = {
        int(it[1]): path for path in Path(folder).glob("*") if (it := pattern.fullmatch(path.name))
    }
    if not paths:
        return None
    saved = _load(first := paths.pop(min(paths)))
    for path in (path for rank, path in paths.items() if rank < saved["ranks"]):
        more = _load(path)
        if (more["step"], more["ranks"]) != (saved["step"], saved["ranks"]):
            raise FileError(f"{path} and {first.name} are of different steps: a save was cut short")
        merge(saved, more)
    return saved
