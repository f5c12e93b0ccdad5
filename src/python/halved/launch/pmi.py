"""What mpirun would be to MPICH: the other end of PMI-1, a text protocol on a socket.

Each rank puts its addresses under some keys, waits at a barrier, and gets the others'. So every
rank can answer its own MPICH, with an allgather at each barrier.
"""

import itertools
import socket
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Allgather = Callable[[Any], list[Any]]


def process_mapping(nodes: Sequence[int]) -> str:
    """Each rank's node, in blocks of (first node, number of nodes, ranks on each)."""
    blocks: list[list[int]] = []
    for node, ranks in itertools.groupby(nodes):
        count = len(list(ranks))
        if blocks and blocks[-1][0] + blocks[-1][1] == node and blocks[-1][2] == count:
            blocks[-1][1] += 1
        else:
            blocks.append([node, 1, count])
    # MPICH repeats the blocks until all ranks are placed, which keeps a cyclic placement short.
    period = next(n for n in range(1, len(blocks) + 1) if blocks[n:] == blocks[: len(blocks) - n])
    return f"(vector,{','.join('({},{},{})'.format(*block) for block in blocks[:period])})"


class Server:
    def __init__(self, job: str, nodes: Sequence[int], allgather: Allgather) -> None:
        """MPICH names its shared memory after the job, so no two may have one name."""
        self._job = job
        self._socket, self.client = socket.socketpair()
        for end in self._socket, self.client:
            end.setblocking(True)  # whatever socket.setdefaulttimeout says
        self._size = len(nodes)
        self._allgather = allgather
        self._values = {"PMI_process_mapping": process_mapping(nodes)}
        self._new: dict[str, str] = {}

    def _answer(self, request: dict[str, str]) -> str:
        match request["cmd"]:
            case "init":
                return "response_to_init pmi_version=1 pmi_subversion=1 rc=0"
            case "get_maxes":
                return "maxes kvsname_max=256 keylen_max=64 vallen_max=1024 rc=0"
            case "get_appnum":
                return "appnum appnum=0 rc=0"
            case "get_universe_size":
                return f"universe_size size={self._size} rc=0"
            case "get_my_kvsname":
                return f"my_kvsname kvsname={self._job} rc=0"
            case "put":
                self._new[request["key"]] = request["value"]
                return "put_result rc=0"
            case "barrier_in":
                for values in self._allgather(self._new):
                    self._values.update(values)
                self._new = {}
                return "barrier_out rc=0"
            case "get" if request["key"] in self._values:
                return f"get_result rc=0 value={self._values[request['key']]}"
            case "get":
                return "get_result rc=1 msg=unknown_key"
        raise ConnectionError(f"MPICH has sent {request}")

    def _requests(self) -> Iterator[dict[str, str]]:
        with self._socket.makefile(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                yield {key: value for key, _, value in (w.partition("=") for w in line.split())}

    def serve(self) -> None:
        """Until `stop`. After an error MPICH is left waiting, since it would end the process."""
        for request in self._requests():
            self._socket.sendall(f"cmd={self._answer(request)}\n".encode())

    def stop(self) -> None:
        self._socket.shutdown(socket.SHUT_RD)
