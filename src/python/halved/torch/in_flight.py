"""A gradient is reduced in place, so whatever touches it in the meantime has to wait first."""

import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch._compile import _disable_dynamo
from torch.utils._pytree import tree_leaves


class _InFlight(Tensor):
    """The class of such a gradient, until it is released."""

    _wait: weakref.WeakMethod[Callable[[Tensor], None]]

    @classmethod
    @_disable_dynamo
    def __torch_function__(
        cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        for each in tree_leaves((arguments, keywords)):
            if type(each) is _InFlight:
                wait = each._wait()
                release(each)
                if wait:
                    wait(each)
        return function(*arguments, **(keywords or {}))


def guard(gradient: Tensor, wait: Callable[[Tensor], None]) -> None:
    """Has the next operation on the gradient call `wait`, a method, if its object still lives."""
    if type(gradient) is Tensor:
        vars(gradient)["_wait"] = weakref.WeakMethod(wait)
        gradient.__class__ = _InFlight


def release(gradient: Tensor) -> None:
    if type(gradient) is _InFlight:
        del gradient._wait
        gradient.__class__ = Tensor  # type: ignore[assignment]
