"""In which order a codec's state holds a parameter that is not contiguous.

The hook sends such a gradient by index, so that its memory layout changes no result. State from
release 1.0 is in memory order, and stays so. A file of `halved.state.save` has no field for that,
but it has every name. So state that goes by index has an empty twin, under a name of its own.
"""

from .. import state
from ..errors import ArgumentError
from ..reports import stats_of


def _twin(name: str) -> str:
    return f"{name}/by index"


def _exists(name: str, process_set: int) -> bool:
    try:
        stats_of(name, process_set=process_set)
    except ArgumentError:
        return False
    return True


def note(name: str, in_memory_order: bool, process_set: int) -> None:
    if not in_memory_order:
        state.mark(_twin(name), process_set=process_set)  # which makes the name, if it is new
    else:
        state.drop(_twin(name), process_set=process_set)


def is_in_memory_order(name: str, process_set: int) -> bool:
    return _exists(name, process_set) and not _exists(_twin(name), process_set)
