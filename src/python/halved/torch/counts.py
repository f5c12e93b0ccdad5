"""How the ranks of a DistributedOptimizer learn who has which gradient.

A rank reports, without waiting, after each backward pass that has started calls. In `step` it
reports again and again, until all ranks are there. The ranks' reports are summed in order, so ranks
may make different numbers of passes.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, arrays
from ..handle import Handle


class Counts(NamedTuple):
    """One rank's report, or the sum over the ranks, to which one that has joined adds nothing."""

    # For each parameter, the ranks
    early: Array  # that started its call in a backward pass,
    holders: Array  # that did so or have its gradient,
    keepers: Array  # that have its gradient now;
    sparse_dims: Array  # and the sum of the holders' sparse dimensions.
    # The ranks
    ranks: int = 1
    restoring: int = 0  # that wait to restore codec state from a checkpoint,
    finishing: int = 0  # that are in `step` or `synchronize`,
    scaled: int = 0  # that know of a GradScaler, and so mark their codec state,
    changed: int = 0  # whose script has changed a gradient since its call started,
    peeked: int = 0  # and whose script has touched one that could not be reduced yet.


_ROWS = 4
_FLAGS = len(Counts._fields) - _ROWS


class Reports:
    """Those of the step under way."""

    def __init__(self, name: str, process_set: int) -> None:
        self._name, self._set = name, process_set
        self._calls: list[Handle[Array]] = []
        self._is_finishing = False  # in the latest

    def send(self, mine: Counts) -> None:
        values = np.concatenate([*mine[:_ROWS], np.array(mine[_ROWS:])], dtype=np.int32)
        name = f"{self._name}/{len(self._calls)}"
        self._calls.append(
            arrays.allreduce_async(values, name=name, priority=1, process_set=self._set)
        )
        self._is_finishing = bool(mine.finishing)

    def has_sum(self) -> bool:
        return bool(self._calls) and self._calls[-1].done()

    def sum(self) -> Counts:
        """Waits for that of the latest report."""
        values = self._calls[-1].wait()
        return Counts(*values[:-_FLAGS].reshape(_ROWS, -1), *values[-_FLAGS:].tolist())

    def finish(self, mine: Counts, meanwhile: Callable[[], None]) -> Counts:
        """Gives the sum once all ranks are here. After Ctrl-C it can be called again."""
        if not self._is_finishing:
            self.send(mine)
        meanwhile()
        while (counts := self.sum()).finishing < counts.ranks:
            self.send(mine)
        return counts

    def clear(self) -> None:
        for call in self._calls:
            call.done(math.inf)
        self._calls, self._is_finishing = [], False


# Optimisers that begin with the same parameter have one name, and so must number reports together.
reports_of = functools.cache(Reports)
