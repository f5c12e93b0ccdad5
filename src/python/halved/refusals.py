"""An argument that Python refuses on one rank fails the call on all, as one that C refuses does.

The rank raises at once. In place of its call it makes one that the library is sure to refuse, and
the other ranks get that refusal when they wait.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from .errors import Error
from .handle import NO_TYPE, Handle
from .options import pack

# The substitutes that have yet to end, each with its name and process set.
_substitutes: dict[Handle[None], tuple[str | None, int]] = {}


@contextlib.contextmanager
def shared_refusal(name: str | None, process_set: int) -> Iterator[None]:
    """Goes around what prepares and starts one call."""
    if _substitutes:
        _collect(name, process_set)
    try:
        yield
    except Exception:
        # Without a valid name and set, or with the name in flight, no call can be matched.
        with contextlib.suppress(Error, TypeError):
            call: tuple[Any, ...] = (None, None, 0, NO_TYPE, 0)
            options = pack(name=name, process_set=process_set)
            made = Handle("allreduce_async", *call, options, keep=None, finish=lambda: None)
            _substitutes[made] = name, process_set
        raise


def _collect(name: str | None, process_set: int) -> None:
    """Frees those that have ended, and waits for one that holds the name."""
    for substitute, holds in list(_substitutes.items()):
        with contextlib.suppress(Error):  # its group may still be open
            if substitute.done(math.inf if name and holds == (name, process_set) else 0):
                _substitutes.pop(substitute, None)
