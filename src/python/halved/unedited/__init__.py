"""What `python -m halved` does to a script.

A script may start further interpreters, as mp.spawn and Lightning do. So the settings travel in the
environment, with a folder on PYTHONPATH whose sitecustomize.py every interpreter runs as it starts.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple

VARIABLE = "HALVED_UNEDITED"


class Settings(NamedTuple):
    codec: str
    warmup: int
    weights: str


def pass_on(settings: Settings) -> None:
    os.environ[VARIABLE] = json.dumps(settings)
    folders = str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def received() -> Settings:
    return Settings(*json.loads(os.environ[VARIABLE]))
