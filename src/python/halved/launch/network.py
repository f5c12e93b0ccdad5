"""Which ranks share a node, and the interface by which each reaches the others."""

import ipaddress
import os
import socket
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from ..errors import ArgumentError
from .meeting import Meeting


class Interface(NamedTuple):
    name: str
    address: str

    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.address).is_loopback


class Member(NamedTuple):
    host: str
    node: int
    interface: Interface


LOOPBACK = Interface("lo", "127.0.0.1")


def _interfaces() -> list[Interface]:
    """Those that are up, with IPv4 addresses first."""
    states = psutil.net_if_stats()
    return [
        Interface(name, each.address)
        for family in (socket.AF_INET, socket.AF_INET6)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == family and "%" not in each.address  # not link-local
        if name not in states or states[name].isup
    ]


def _towards(host: str) -> Interface | None:
    """Connecting a datagram socket sends nothing, but has the kernel choose the route."""
    try:
        family, kind, _, _, target = socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            address = probe.getsockname()[0]
    except OSError:
        return None
    if ipaddress.ip_address(address).is_loopback:
        return LOOPBACK
    return next((each for each in _interfaces() if each.address == address), None)


def _stated(routed: Interface | None) -> Interface | None:
    """Gloo's variable is a list of names. NCCL's is a list of prefixes, or of names after "=", and
    "^" turns it into those to avoid. Of several that suit, the routed one is best."""
    variable = next(filter(os.environ.get, ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")), None)
    if not variable:
        return None
    text = os.environ[variable].strip()
    avoids = text.startswith("^")
    is_exact = variable.startswith("GLOO") or text.lstrip("^").startswith("=")
    words = [word.strip().split(":")[0] for word in text.lstrip("^=").split(",") if word.strip()]
    known = _interfaces()
    suitable = [
        each
        for each in known
        if any(each.name == w if is_exact else each.name.startswith(w) for w in words) != avoids
    ]
    if not suitable:
        raise ArgumentError(
            f"{variable}={text} fits no interface of {socket.gethostname()}, which has "
            + ", ".join(dict.fromkeys(each.name for each in known))
        )
    if routed in suitable:
        return routed
    return min(suitable, key=Interface.is_loopback)


def _store_host(store: Any) -> str:
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return getattr(store, "host", None) or os.environ.get("MASTER_ADDR") or socket.gethostname()


def _identities() -> tuple[str, str]:
    """Of this network stack, and of the processes that can share memory with this one. Containers
    on one machine may have the same host name, and neither."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
    stack = f"{boot} {os.readlink('/proc/self/ns/net')}"
    spaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "ipc")]
    return stack, f"{stack} {spaces} {os.stat('/dev/shm').st_dev} {socket.gethostname()}"


def _choose(routed: Interface | None, stacks: set[str], routes: list[Interface]) -> Interface:
    if len(stacks) == 1:
        return _stated(LOOPBACK) or LOOPBACK
    # The store's own host may know its name as a loopback address.
    if not routed or routed.is_loopback():
        found = (_towards(each.address) for each in routes if not each.is_loopback())
        outward = (each for each in _interfaces() if not each.is_loopback())
        routed = next(filter(None, found), None) or next(outward, LOOPBACK)
    return _stated(routed) or routed


def survey(meeting: Meeting) -> list[Member]:
    """Collective. A setting that is refused on one rank is refused on all."""
    routed = _towards(_store_host(meeting.store))
    everyone = meeting.allgather([socket.gethostname(), *_identities(), routed])
    hosts, stacks, spaces, routes = zip(*everyone, strict=True)
    try:
        mine: Any = _choose(routed, set(stacks), [Interface(*each) for each in routes if each])
    except ArgumentError as error:
        mine = str(error)
    chosen = meeting.allgather(mine)
    for rank, each in enumerate(chosen):
        if isinstance(each, str):
            meeting.adjourn()
            raise ArgumentError(f"rank {rank}: {each}")
    nodes = {space: node for node, space in enumerate(dict.fromkeys(spaces))}
    return [
        Member(host, nodes[space], Interface(*interface))
        for host, space, interface in zip(hosts, spaces, chosen, strict=True)
    ]
