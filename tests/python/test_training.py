"""The rules by which perf/compare_training.py and perf/compare_losses.py judge their runs."""

import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "perf"))

from training.losses import loss_table, verdicts
from training.method import CONTENDERS, CallCost, HookCost, Run, StepCost
from training.tables import hook_overhead, race, step_verdict


def judge(*curves):
    """Each contender gives its seconds for a step, and its loss after each of two."""
    return race(
        [
            Run("model", name, 1, 9, 2, 4, [1, 2], [pace, 2 * pace], losses, [0] * 4, 0, {})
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


def ending_at(model, **losses):
    """Each contender gives its final loss for each seed. All start from 4."""
    return [
        Run(
            model, name.replace("q", "Halved, q"), seed, 9, 1, 4, [1], [1], [loss], [], 0, {name: 1}
        )
        for name, by_seed in losses.items()
        for seed, loss in enumerate(by_seed)
    ]


def test_losses_are_judged_seed_by_seed():
    runs = ending_at(
        "convnet", Gloo=[1.99, 2.01], q4=[1.99, 2.02], q2=[2.002, 2.026], q1=[2.1, math.nan]
    )
    assert "| Halved, q2 | +0.7% (+0.6% to +0.8%) |" in loss_table({"convnet": runs})
    text = verdicts("convnet", runs)
    assert "q4: +0.25% meets" in text
    assert "q2: +0.70% is within the seeds' span, but over the target of 0.5%" in text
    assert "q1: +nan% **misses**" in text


def test_a_fine_tune_is_judged_by_what_it_gained():
    text = verdicts("distilgpt2", ending_at("distilgpt2", Gloo=[3.5], q2=[3.51], q1=[3.51]))
    assert "q2: +2.00% **misses** the target of 1.0%" in text
    assert "q1: +2.00% meets the target of 4.0%" in text
