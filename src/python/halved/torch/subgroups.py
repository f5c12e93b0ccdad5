"""The process sets behind PyTorch's subgroups, which only their members know of.

Removing a set waits for all its members, but destroying a group must not. So a set stays, and serves
the next group that has the same ranks.
"""

import collections
import functools

from .. import job
from ..launch.meeting import Meeting

Ranks = tuple[int, ...]  # in rising order

_sets: dict[Ranks, list[int]] = collections.defaultdict(list)  # in the same order on all members
_released: set[int] = set()


def take(ranks: Ranks, members: Meeting) -> int:
    """Collective over the members. Gives a set that no other group is using."""
    mine = [index for index, each in enumerate(_sets[ranks]) if each in _released]
    if free := set(mine).intersection(*members.allgather(mine)):
        _released.remove(taken := _sets[ranks][min(free)])
        return taken
    _sets[ranks].append(job.add_private_set(ranks))
    return _sets[ranks][-1]


def release(process_set: int) -> None:
    _released.add(process_set)


@functools.cache
def shared(ranks: Ranks) -> int:
    """One set for all hooks on these ranks. Collective over them, the first time."""
    return 0 if len(ranks) == job.size() else job.add_private_set(ranks)


job.at_shutdown += [_sets.clear, _released.clear, shared.cache_clear]
