"""What is compared, and by which rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

HOSTS = 2
CODEC = "q4"
PRETRAINED = "distilbert/distilgpt2"
STEPS = {"distilgpt2": 24, "transformer": 400, "convnet": 400}
VALIDATIONS = 12  # in the planned steps
OVERTIME = 1.5  # a run that has not reached the target goes on, to this many times its steps
HOOK_ALLOWANCE = 1.1  # of the C call's time
STEP_ALLOWANCE = 1.12  # of a step without communication

PLAIN = "Gloo"
FP16 = "Gloo, fp16"
POWERSGD = {f"Gloo, PowerSGD rank {rank}": rank for rank in (4, 16)}
HALVED = f"Halved, {CODEC}"
CONTENDERS = [PLAIN, FP16, *POWERSGD, HALVED]  # the plain runs come first: they set the target

PHASES = ["forward", "backward", "waiting for gradients", "optimizer"]


@dataclass(frozen=True)
class Package:
    name: str
    paths: list[str]  # under /usr/share


DICTIONARY = Package("dict-devil", ["dictd/devil.dict.dz"])
DATA_FILES = {
    "distilgpt2": DICTIONARY,
    "transformer": DICTIONARY,
    "convnet": Package(
        "dataset-fashion-mnist",
        [
            f"datasets/fashion-mnist/{part}-{kind}-ubyte.gz"
            for part in ("train", "t10k")
            for kind in ("images-idx3", "labels-idx1")
        ],
    ),
}


@dataclass(frozen=True)
class Plan:
    rates: dict[str, str]  # by contender, of each host's link
    steps: dict[str, int]  # by model
    seeds: int
    data: str
    is_race: bool = False  # if not, only the first and the final loss count
    hook_mib: int | None = None
    iterations: int = 0  # of the timings in turns, and of the C call


@dataclass(frozen=True)
class Run:
    model: str
    contender: str
    seed: int
    parameters: int
    planned_steps: int
    first_loss: float
    steps: list[int]  # like the next two, one for each validation
    seconds: list[float]  # the clock stops while validating
    losses: list[float]
    phase_seconds: list[float]  # like the next, rank 0's mean over the planned steps
    sent_bytes: float
    codecs: dict[str, int]  # Halved only: the values that each averaged in the validated steps

    @property
    def final_loss(self) -> float:
        return self.losses[self.steps.index(self.planned_steps)]

    def seconds_to(self, loss: float) -> float | None:
        """When the curve through the validations first comes down to `loss`."""
        after = next((i for i, seen in enumerate(self.losses) if seen <= loss), None)
        if after is None:
            return None
        if after == 0:
            return self.seconds[0]
        early = (loss - self.losses[after]) / (self.losses[after - 1] - self.losses[after])
        return self.seconds[after] - early * (self.seconds[after] - self.seconds[after - 1])


@dataclass(frozen=True)
class StepCost:
    """Seconds of one model's steps, taken in turns, each the longest over ranks."""

    halved: list[float]
    idle: list[float]  # under a hook that does nothing

    def ratio(self) -> float:
        return median(ours / idle for ours, idle in zip(self.halved, self.idle, strict=True))


@dataclass(frozen=True)
class HookCost:
    """Seconds from a gradient to the end of the backward pass, each the longest over ranks."""

    halved: list[float]
    idle: list[float]  # under a hook that does nothing, which leaves DDP's own copies
    codecs: dict[str, int]


@dataclass(frozen=True)
class CallCost:
    seconds: float
    plan: str


def codec_of(contender: str) -> str | None:
    library, *words = contender.split(", ")
    return words[0] if library == "Halved" else None


def powersgd_start(steps: int) -> int:
    """PyTorch advises a tenth of the steps without compression, and demands two."""
    return max(2, steps // 10)


def target(runs: Sequence[Run]) -> float:
    """The loss that every uncompressed run of a model ends at or below."""
    return max(run.final_loss for run in runs if run.contender == PLAIN)
