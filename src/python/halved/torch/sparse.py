"""Sums of sparse tensors, which are exact: every rank gathers all indices and values."""

import torch
from torch import Tensor

from .. import job
from .tensors import tensors


class SparseSum:
    """A sum or an average in flight, of COO tensors."""

    def __init__(
        self, tensor: Tensor, average: bool, name: str | None = None, process_set: int = 0
    ) -> None:
        tensor = tensor.detach().coalesce()
        self._shape = tensor.shape
        self._divisor = job.size(process_set) if average else 1
        self.handles = [
            tensors.allgather_async(part, name=name and f"{name}/{what}", process_set=process_set)
            for what, part in (("indices", tensor.indices().t()), ("values", tensor.values()))
        ]

    def wait(self) -> Tensor:
        indices, values = (handle.wait() for handle in self.handles)
        if self._divisor > 1:
            values = values / self._divisor
        gathered = torch.sparse_coo_tensor(indices.t(), values, self._shape, check_invariants=True)
        return gathered.coalesce()
