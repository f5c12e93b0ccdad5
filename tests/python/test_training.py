"""The rules by which perf/compare_training.py judges its runs."""

import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "perf"))

from training.method import CONTENDERS, CallCost, HookCost, Run, StepCost
from training.tables import hook_overhead, race, step_verdict


def judge(*curves):
    """Each contender gives its seconds for a step, and its loss after each of two."""
    return race(
        [
            Run("model", name, 1, 9, 2, [1, 2], [pace, 2 * pace], losses, [0] * 4, 0, {})
            for name, (pace, *losses) in zip(CONTENDERS, curves, strict=True)
        ]
    )


def test_lost_races_are_reported():
    text = judge((4, 3, 2), (3, 3, 2), (0.5, 3, 2), (1, 3, 2.5), (2, 3, 1))
    assert "| Gloo | 2.0000 | 8.0 | 2.67 |" in text
    assert "| 2.5000 | > 2.0 (1 fell short) | > 0.67 |" in text
    assert "**Halved loses** to: Gloo, PowerSGD rank 4." in text
    assert "**Undecided** against: Gloo, PowerSGD rank 16." in text
    assert "sooner than every peer" in judge(*[(2, 3, 2)] * 4, (1, 3, 2))


def test_a_harmed_loss_is_reported():
    for loss in 2.1, math.nan:
        text = judge(*[(2, 3, 2)] * 4, (0.5, 3, loss))
        assert "is **above** the uncompressed runs' spread" in text
        assert "sooner" not in text


def test_a_slow_step_is_reported():
    assert "1.200 times one with no communication, which **misses**" in step_verdict(
        StepCost(halved=[1.2, 2.4, 9], idle=[1, 2, 1])
    )
    assert "which meets" in step_verdict(StepCost(halved=[1.1], idle=[1]))


def test_a_costly_hook_is_reported():
    hook = HookCost(halved=[0.13, 0.14, 0.9], idle=[0.02] * 3, codecs={"q4": 1})
    assert "1.20 times the C call's time, which **misses**" in hook_overhead(
        hook, CallCost(0.1, "")
    )
    assert "1.00 times the C call's time, which meets" in hook_overhead(hook, CallCost(0.12, ""))
