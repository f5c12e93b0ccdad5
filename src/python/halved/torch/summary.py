"""The one line in which rank 0 says what a hook does for the job, or why it does nothing."""

import collections
import contextlib
import logging
from collections.abc import Iterable
from typing import NamedTuple

import torch.distributed as dist

from ..errors import ArgumentError
from ..library import CNetwork, call
from ..options import pack
from ..reports import Statistics, stats_of

log = logging.getLogger("halved")
if not log.handlers:
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("halved: %(message)s"))
    log.setLevel(log.level or logging.INFO)
    log.propagate = False


def note(text: str) -> None:
    """On rank 0."""
    if not dist.is_initialized() or dist.get_rank() == 0:
        log.info(text)


class Call(NamedTuple):
    """One that a hook makes in each step."""

    name: str
    process_set: int
    crossings: int = 2  # of the network: an allreduce's parts go to their owners, and come back


Totals = dict[Call, Statistics]


def totals_of(calls: Iterable[Call]) -> Totals:
    totals = {}
    for each in calls:
        with contextlib.suppress(ArgumentError):  # a sparse gradient has other names
            totals[each] = stats_of(each.name, process_set=each.process_set)
    return totals


def _network_of(process_set: int) -> CNetwork:
    call("internal_network_of", pack(process_set=process_set), network := CNetwork())
    return network


def _bytes(count: float) -> str:
    unit, name = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / unit:.1f} {name}"


def _link(network: CNetwork) -> str:
    if network.nodes == 1:
        return "1 node"
    if network.origin == b"assumed":
        return f"{network.nodes} nodes, on a link that was not measured"
    rate = network.bandwidth * 8e-9
    return f"{network.nodes} nodes at {rate:.3g} Gbit/s ({network.origin.decode()})"


def describe(before: Totals, after: Totals, process_set: int) -> str:
    """Of the step between these totals."""
    networks = {each: _network_of(each) for each in {it.process_set for it in after}}
    coded: collections.Counter[str] = collections.Counter()
    exact: collections.Counter[str] = collections.Counter()
    sent = plain = 0.0
    for each, now in after.items():
        earlier, network = before.get(each), networks[each.process_set]
        raw = now.raw_bytes - (earlier.raw_bytes if earlier else 0)
        if network.nodes == 1 and any(other.nodes > 1 for other in networks.values()):
            continue  # under HSDP, only the calls that leave the node are of interest
        sent += now.wire_bytes - (earlier.wire_bytes if earlier else 0)
        plain += raw * network.share * each.crossings * (network.nodes - 1) / network.nodes
        if now.codec == "none":
            exact[now.bypassed or "as asked"] += raw
        else:
            coded[now.codec] += raw
    link, whole = _link(_network_of(process_set)), coded.total() + exact.total()
    if not coded.total():
        reasons = ", ".join(reason for reason, _ in exact.most_common()) or "no dense gradients"
        return f"{link}; all gradients go exact ({reasons})"
    shares = [f"{codec} on {raw / whole:.1%}" for codec, raw in coded.most_common()]
    shares += [
        f"{raw / whole:.1%} exact ({why})" for why, raw in exact.most_common() if raw > whole / 2000
    ]
    return (
        f"{link}; of the gradients, {', '.join(shares)}; "
        f"rank 0 sends {_bytes(sent)} a step in place of {_bytes(plain)}"
    )
