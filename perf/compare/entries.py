"""The codecs that are compared, and the bits that their pages' formulas give."""

import math
from dataclasses import dataclass

NODES = 4
SCALE = 32 / 128  # bits a value of one float for each block
PLACED = 32 + 16  # bits of a value with its place


@dataclass(frozen=True)
class Entry:
    family: str
    codec: str
    bits: float | None  # None where the data decides

    @property
    def name(self) -> str:
        """As `hvd info --codecs` has it."""
        return "q" if self.codec[1:].isdigit() else self.codec.partition(":")[0]


@dataclass(frozen=True)
class Measured:
    entry: Entry
    bits: float
    nmse: float
    encoder_speed: float | None  # None where the encoder cannot run alone
    call_speed: float


def summed_bits(reach: int) -> float:
    """For codes from -reach to reach that go out alone, and come back as a sum of all nodes."""
    return sum(math.ceil(math.log2(2 * terms * reach + 1)) for terms in (1, NODES)) / 2


def entries_for(count: int, rms: float) -> list[Entry]:
    """For `count` values a rank, whose root mean square sets the thresholds."""
    picks = count // 100
    side = math.sqrt(count)
    return [
        *(Entry("q", f"q{bits}", bits) for bits in (1, 2, 3, 4, 6, 8)),
        *(Entry("trellis", f"q-trellis:{bits}", bits) for bits in (2, 4)),
        Entry("plain", "q-nmse:0.01", None),
        Entry("plain", "bf16", 16),
        Entry("plain", "fp16", 16),
        Entry("plain", "lossless", None),
        Entry("plain", f"abs:{rms / 10:.1g}", None),
        Entry("plain", "rel:0.001", None),
        Entry("quantiser", "onebit", 1 + SCALE),
        Entry("quantiser", f"tbq:{rms:.1g}", summed_bits(1)),
        Entry("quantiser", "terngrad", 2 + SCALE),
        Entry("quantiser", "minmax:4", 4 + 2 * SCALE),
        Entry("quantiser", "dithering:7", 4 + SCALE),
        Entry("sparse", "topk:0.01", 0.01 * PLACED),
        Entry("sparse", "graddrop:0.01", 0.01 * PLACED),
        Entry("sparse", "dgc:0.01", 0.01 * PLACED),
        Entry("sparse", "randomk:0.01", 0.01 * 32),
        Entry("shared scale", "qsgd-mn:8", summed_bits(255)),
        Entry("shared scale", "qsgd-mn-ts:4/8", summed_bits(15) + 1),
        Entry("shared scale", f"grandk-mn:{picks}", picks / count * summed_bits(15)),
        Entry("shared scale", f"grandk-mn-ts:{picks}", picks / count * (summed_bits(15) + 1)),
        *(Entry("low rank", f"powersgd:{rank}", 32 * rank * 2 * side / count) for rank in (1, 4)),
    ]
