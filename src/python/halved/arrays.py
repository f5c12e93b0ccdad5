"""The collectives on NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .collectives import Collectives, Memory

Array = NDArray[Any]


class Arrays(Collectives[Array]):
    def _describe(self, array: Array) -> Memory:
        if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"expected a plain NumPy array, not {type(array).__name__}")
        dense = array.flags.c_contiguous and array.dtype.isnative
        return Memory(
            array.ctypes.data, array.shape, array.dtype.name, dense, array.flags.writeable
        )

    def _empty(self, like: Array, shape: tuple[int, ...]) -> Array:
        return np.empty(shape, like.dtype.newbyteorder("="))

    def _copy(self, target: Array, source: Array) -> None:
        np.copyto(target, source)

    def _allocator(self, like: Array) -> Callable[[tuple[int, ...]], Array]:
        return lambda shape: self._empty(like, shape)


arrays = Arrays()
