"""Who is compared, on which clusters, and against which targets."""

from dataclasses import dataclass

from compare.measure import TOP

MPI, GLOO, GLOO_16 = "MPI", "Gloo", "Gloo, float16"
BEST = "the best float32 peer"
# Each with the most NMSE that it may have on these clusters.
EXACT = 1e-12
PEERS = {MPI: EXACT, GLOO: EXACT, GLOO_16: 1e-6}
CODECS = {"none": EXACT, "fp16": 1e-6, "q8": 1e-4, "q4": 0.009, "q2": 0.15}
WIRE, OWN_WIRE = "the uncompressed wire limit", "the wire limit of its own bytes"
FRAMING = 1514 / 1448  # of a full TCP segment


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


@dataclass(frozen=True)
class Cluster:
    hosts: int
    slots: int
    gbit: int | None

    @property
    def title(self) -> str:
        if self.hosts == 1:
            return f"{self.slots} ranks in a node"
        return f"{self.hosts} hosts, {f'{self.gbit} Gbit/s' if self.gbit else 'unshaped'}"

    @property
    def netlab(self) -> list[object]:
        rate = f"{self.gbit}gbit" if self.gbit else "none"
        lab = TOP / "perf/netlab"
        return [lab, "--hosts", self.hosts, "--slots", self.slots, "--rate", rate, "--"]

    def wire_ms(self, sent: float) -> float:
        assert self.gbit
        return sent * FRAMING * 8 / self.gbit / 1e6


CLUSTERS = {
    "1gbit": Cluster(2, 1, 1),
    "8hosts": Cluster(8, 1, 1),
    "10gbit": Cluster(2, 1, 10),
    "unshaped": Cluster(2, 1, None),
    "node": Cluster(1, 2, None),
}


@dataclass(frozen=True)
class Standing:
    """A call's figures, each the median over calls of the largest on any rank."""

    ms: float
    cpu_ms: float
    sent: float  # bytes, which only Halved tells
    nmse: float
    bypassed: bool


Race = dict[str, Standing]


def best_ms(race: Race) -> float:
    return min(each.ms for name, each in race.items() if name not in {*CODECS, GLOO_16})


@dataclass(frozen=True)
class Target:
    cluster: str
    codec: str
    rival: str
    least: float  # of the rival's time over the codec's

    def ratio(self, race: Race, size: int) -> float:
        cluster, ours = CLUSTERS[self.cluster], race[self.codec]
        if ours.bypassed:
            return 0
        if self.rival == BEST:
            return best_ms(race) / ours.ms
        if self.rival in race:
            return race[self.rival].ms / ours.ms
        raw = 2 * size * (cluster.hosts - 1) / cluster.hosts
        return cluster.wire_ms({WIRE: raw, OWN_WIRE: ours.sent}[self.rival]) / ours.ms


TARGETS = [
    Target("1gbit", "q4", OWN_WIRE, 0.95),
    Target("1gbit", "q2", WIRE, 14),
    Target("8hosts", "q4", WIRE, 6),
    Target("10gbit", "q4", MPI, 3),
    Target("10gbit", "q4", GLOO, 2.3),
    Target("10gbit", "none", BEST, 1),
    Target("10gbit", "none", WIRE, 0.95),
    Target("node", "none", BEST, 1.5),
]
