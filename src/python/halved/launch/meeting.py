"""Ranks exchange small values through a store of PyTorch's, before they have an MPI."""

import itertools
import json
import secrets
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..errors import TimedOutError

WARN_AFTER = 60.0  # seconds


class Place(NamedTuple):
    store: Any  # a torch.distributed.Store
    rank: int
    size: int
    is_temporary: bool = False  # whether the store was opened for this alone


def listed(ranks: Iterable[int]) -> str:
    first, *more = map(str, ranks)
    if len(more) > 15:
        more[15:] = [f"and {len(more) - 15} more"]
    return f"ranks {', '.join([first, *more])}" if more else f"rank {first}"


class Meeting:
    """Making one is collective. A store outlives a restarted job, so the ranks first agree on a
    name that no earlier meeting had."""

    def __init__(self, place: Place) -> None:
        self.store, self.rank, self.size = place.store, place.rank, place.size
        self.timeout: float = self.store.timeout.total_seconds()
        self._rounds = itertools.count()
        self.name = ""
        self._token = secrets.token_hex(8)
        self.store.set(f"halved/present/{self.rank}", self._token)
        self._wait(self._is_open, "halved/present")

    def _keys(self, folder: str) -> list[str]:
        return [f"{folder}/{rank}" for rank in range(self.size)]

    def _read_all(self, folder: str) -> list[str] | None:
        keys = self._keys(folder)
        return (
            [it.decode() for it in self.store.multi_get(keys)] if self.store.check(keys) else None
        )

    def _read(self, key: str) -> str:
        return str(self.store.get(key).decode()) if self.store.check([key]) else ""

    def _is_open(self) -> bool:
        """Rank 0 posts the tokens that it sees, some of which may be old. The list is right once
        every rank has found its own in it, and has signed it."""
        if self.rank == 0 and (tokens := self._read_all("halved/present")):
            self.store.set("halved/tokens", " ".join(tokens))
        if not self.name:  # a later list may be that of rank 0's next meeting
            tokens = self._read("halved/tokens").split()
            if self._token not in tokens:
                return False
            self.name = f"halved/{tokens[0]}"
            self.store.set(f"{self.name}/signed/{self.rank}", "")
        if self.rank == 0 and self.store.check(self._keys(f"{self.name}/signed")):
            self.store.set(f"{self.name}/open", "")
        return bool(self.store.check([f"{self.name}/open"]))

    def _missing(self, folder: str) -> str:
        ranks = [r for r, key in enumerate(self._keys(folder)) if not self.store.check([key])]
        return listed(ranks) if ranks else "other ranks"

    def _wait(self, is_over: Callable[[], object], folder: str) -> None:
        began, warned = time.monotonic(), False
        while not is_over():
            waited = time.monotonic() - began
            if waited > self.timeout or (waited > WARN_AFTER and not warned):
                text = (
                    f"after {waited:.0f} s, Halved's start is waiting for {self._missing(folder)}. "
                    "A rank that has no model to register must call halved.init()"
                )
                if waited > self.timeout:
                    raise TimedOutError(f"timed out: {text}")
                print(f"halved: warning: {text}", file=sys.stderr)
                warned = True
            time.sleep(min(0.001 + waited / 10, 0.2))

    def allgather(self, value: Any) -> list[Any]:
        """Of values that JSON can hold. They go through rank 0, so that each is read once."""
        folder = f"{self.name}/{next(self._rounds)}"
        self.store.set(f"{folder}/{self.rank}", json.dumps(value))
        if self.rank == 0:
            self._wait(lambda: self.store.check(self._keys(folder)), folder)
            self.store.set(f"{folder}/all", f"[{','.join(self._read_all(folder) or ())}]")
        self._wait(lambda: self.store.check([f"{folder}/all"]), folder)
        return list(json.loads(self._read(f"{folder}/all")))

    def adjourn(self) -> None:
        """Comes before an error on all ranks. The store may end with rank 0, so that leaves last."""
        self.store.set(f"{self.name}/left/{self.rank}", "")
        if self.rank == 0:
            self._wait(
                lambda: self.store.check(self._keys(f"{self.name}/left")), f"{self.name}/left"
            )
