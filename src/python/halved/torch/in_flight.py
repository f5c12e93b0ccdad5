"""A gradient is reduced in place, so whatever needs its values in the meantime has to wait."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.utils._foreach_utils import _foreach_supported_types
from torch.utils._pytree import tree_leaves

_PROPERTIES = "shape ndim dtype device layout is_sparse is_cpu is_cuda requires_grad _version"
_METHODS = "size dim numel stride element_size is_contiguous is_floating_point is_complex __len__"
_NEED_NO_VALUES = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(Tensor, name) for name in _METHODS.split()),
    torch.numel,
}
_DATA: Any = Tensor.data


class _InFlight(Tensor):
    """The class of such a gradient, until it is released."""

    _wait: Callable[[], None]

    @classmethod
    @_disable_dynamo
    def __torch_function__(
        cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        guarded = [it for it in tree_leaves((arguments, keywords)) if type(it) is _InFlight]
        waits = [(gradient, gradient._wait) for gradient in guarded]
        for gradient in guarded:
            release(gradient)
        try:
            if function not in _NEED_NO_VALUES:
                for _, wait in waits:
                    wait()
            # A change through `.data` would leave the version as it is, and so go unnoticed.
            if function == _DATA.__get__:
                function = Tensor.detach
            elif function == _DATA.__set__:
                torch.autograd.graph.increment_version(arguments[0])
            return function(*arguments, **(keywords or {}))
        finally:
            for gradient, wait in waits:
                guard(gradient, wait)


_foreach_supported_types.append(_InFlight)  # or clipping would go tensor by tensor


def guard(gradient: Tensor, wait: Callable[[], None]) -> None:
    """Has every operation on the gradient's values call `wait` first."""
    if type(gradient) is Tensor:
        vars(gradient)["_wait"] = wait
        gradient.__class__ = _InFlight


def release(gradient: Tensor) -> None:
    if type(gradient) is _InFlight:
        del gradient._wait
        gradient.__class__ = Tensor  # type: ignore[assignment]
