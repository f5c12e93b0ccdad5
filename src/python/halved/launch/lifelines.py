"""Tells a lost rank from a slow one.

A lifeline is an idle TCP connection to the port on which another rank's MPI listens. That rank's
kernel keeps it up, however busy or stopped the process is, and closes it when the process ends. If
the whole machine goes, keep-alive probes go unanswered.
"""

import contextlib
import ctypes
import errno
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import psutil

Address = tuple[str, int]

# Beyond this many, a rank hears of a loss only when one of its own peers has ended over it.
MOST_PEERS = 128
# In seconds: a machine is lost after QUIET + PROBES * BETWEEN_PROBES without an answer.
QUIET, PROBES, BETWEEN_PROBES = 4, 8, 2
CONNECT_TIMEOUT = 15
UNREACHABLE = errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN


def _connections() -> list[Any]:
    return list(psutil.Process().net_connections("tcp"))


def listeners() -> set[Address]:
    """Of this process."""
    return {(it.laddr.ip, it.laddr.port) for it in _connections() if it.status == "LISTEN"}


def _hang_up(host: str) -> None:
    """Gloo and NCCL would wait for a machine that has gone until their timeouts."""
    for each in _connections():
        if each.raddr and each.raddr.ip.removeprefix("::ffff:") == host:
            ctypes.CDLL(None).shutdown(each.fd, socket.SHUT_RDWR)


def _connect(address: Address) -> socket.socket:
    line = socket.create_connection(address, CONNECT_TIMEOUT)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, QUIET)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, PROBES)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, BETWEEN_PROBES)
    return line


def _watch(peers: Mapping[int, Address], report: Callable[[int, str], None]) -> None:
    lines = selectors.DefaultSelector()

    def attach(rank: int, old: socket.socket | None = None) -> None:
        try:
            if old:
                lines.unregister(old)
                # MPI too may close a connection, so only a refusal of the next one is proof.
                with old, contextlib.suppress(ConnectionResetError):
                    old.recv(1)
                time.sleep(0.01)
            lines.register(_connect(peers[rank]), selectors.EVENT_READ, rank)
        except ConnectionError:
            report(rank, "its process has ended")
        except OSError as error:
            # Any other error is this process's own, such as having too many files open.
            if isinstance(error, TimeoutError) or error.errno in UNREACHABLE:
                for other in (it for it in peers if peers[it][0] == peers[rank][0]):
                    report(other, "its machine does not answer")
                _hang_up(peers[rank][0])

    for rank in peers:
        attach(rank)
    while lines.get_map():
        for key, _ in lines.select():
            assert isinstance(key.fileobj, socket.socket)
            attach(key.data, key.fileobj)


def _let_go(port: int) -> None:
    """A fork, such as a DataLoader worker, would keep this rank's end open after its death."""
    nothing = os.open(os.devnull, os.O_RDONLY)
    for each in _connections():
        if each.laddr.port == port:
            os.dup2(nothing, each.fd, inheritable=False)
    os.close(nothing)


def start(rank: int, addresses: list[Address], report: Callable[[int, str], None]) -> None:
    """`report` gets each rank that is lost, and how."""
    size = len(addresses)
    after = [(rank + step) % size for step in range(1, min(size, MOST_PEERS + 1))]
    peers = {peer: addresses[peer] for peer in after}
    os.register_at_fork(after_in_child=lambda: _let_go(addresses[rank][1]))
    threading.Thread(target=_watch, args=(peers, report), name="hvd lifelines", daemon=True).start()
