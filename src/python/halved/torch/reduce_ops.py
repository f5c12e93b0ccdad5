"""torch.distributed's reductions in Halved's terms. Callers give options, a ReduceOp, its type, or
nothing."""

from typing import Any

import torch

from ..library import Op

BITWISE = {"BAND": torch.bitwise_and, "BOR": torch.bitwise_or, "BXOR": torch.bitwise_xor}
_RENAMED = {"AVG": "AVERAGE", "PREMUL_SUM": "SUM"}


def op_name(opts: Any) -> str:
    op = getattr(opts, "reduceOp", opts)
    return "SUM" if op is None else str(getattr(op, "op", op).name)


def op_of(opts: Any) -> Op:
    """Of any but the bitwise ones."""
    name = op_name(opts)
    return Op[_RENAMED.get(name, name)]


def premultiplier(opts: Any) -> float:
    """That of a PREMUL_SUM, which shows it only to pickle; 1 for any other op."""
    if op_name(opts) != "PREMUL_SUM":
        return 1.0
    _, factor = getattr(opts, "reduceOp", opts).__getstate__()
    return float(factor)
