"""A folder of raw results, with a JSON file for each, so that an interrupted job loses one run."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from training.method import CallCost, HookCost, Plan, Run, StepCost


@dataclass(frozen=True)
class Machine:
    cpu: str
    cores: int
    torch: str


Record = TypeVar("Record", Plan, Machine, Run, StepCost, HookCost, CallCost)


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, kind: type[Record], *key: object) -> Path:
        words = re.findall(r"\w+", " ".join(map(str, [kind.__name__, *key])).lower())
        return self.folder / f"{'-'.join(words)}.json"

    def has(self, kind: type[Record], *key: object) -> bool:
        return self.path(kind, *key).exists()

    def load(self, kind: type[Record], *key: object) -> Record:
        return kind(**json.loads(self.path(kind, *key).read_text()))

    def save(self, record: Record, *key: object) -> None:
        path = self.path(type(record), *key)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(record)) + "\n")
        partial.replace(path)

    def planned(self) -> list[tuple[str, str, int]]:
        """The model, contender and seed of each run, in the order of running."""
        plan = self.load(Plan)
        plain, *others = plan.rates
        seeds = range(1, plan.seeds + 1)
        # Taking turns spreads any drift of the machine over all contenders.
        turns = [(plain, seed) for seed in seeds] + [(c, seed) for seed in seeds for c in others]
        return [(model, contender, seed) for model in plan.steps for contender, seed in turns]

    def missing(self, rate: str) -> list[tuple[str, str, int]]:
        rates = self.load(Plan).rates
        return [key for key in self.planned() if rates[key[1]] == rate and not self.has(Run, *key)]

    def runs(self, model: str) -> list[Run]:
        keys = [key for key in self.planned() if key[0] == model and self.has(Run, *key)]
        return [self.load(Run, *key) for key in keys]
