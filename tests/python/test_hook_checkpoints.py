"""Saving and loading the DDP hook's state."""

import gc

import halved
import stored
import torch
import torch.distributed as dist
from hook_support import STATEFUL, hooked, report, through_a_file
from pytest import raises
from replicas import (
    Net,
    assert_identical_everywhere,
    backward,
    gradients,
    loss,
    started,
    train,
)
from torch import nn


@started()
def test_a_resumed_run_has_the_same_bits():
    for codec in ("q2", "dgc:0.05", "powersgd:4"):
        model, hook = hooked(codec, warmup=2, name="same")
        train(model, range(4))
        weights = through_a_file(model.state_dict())
        dist.broadcast_object_list(from_rank_0 := [hook.state_dict(all_ranks=True)])
        saved = through_a_file([hook.state_dict(), *from_rank_0])
        wanted = train(model, range(4, 7))
        for state in (*saved, None):
            model, hook = hooked(codec, warmup=2, name="same")
            model.load_state_dict(weights)
            if state:
                hook.load_state_dict(state)
            assert torch.equal(train(model, range(4, 7)), wanted) == bool(state), codec


def assert_nothing_is_owed(model, hook, delivered):
    """Whatever a codec sends after a load, an exact step then brings out all that is still owed."""
    coded = stored.averaged(model, stored.gradients_of(halved.rank(), stored.STEPS))
    hook.warmup = hook.step + 1
    rest = stored.averaged(model, dict.fromkeys(stored.CODECS, 0))
    for name, codec in stored.CODECS.items():
        decay, momentum, owed = stored.MOMENTUM * ("momentum" in codec), 0, 0
        for step in range(stored.STEPS + 1):
            ranks = 2 if step < stored.STEPS else halved.size()
            mean = sum(stored.gradients_of(rank, step)[name] for rank in range(ranks)) / ranks
            momentum = decay * momentum + mean
            owed += mean + decay * momentum
        total = delivered[name] + coded[name] + rest[name]
        torch.testing.assert_close(total, owed, rtol=0, atol=1e-3)


@started()
def test_state_dicts_of_release_1_0_0_load_whole():
    facts = torch.load(stored.FOLDER / f"rank{halved.rank() % 2}.pt")
    for saved in facts["hook"], torch.load(stored.FOLDER / "all_ranks.pt"):
        model, hook = stored.hooked()
        if halved.size() != 2 and saved is facts["hook"]:
            with raises(halved.MismatchError, match="of 2"):
                hook.load_state_dict(saved)
            continue
        hook.load_state_dict(saved)
        assert hook.step == stored.STEPS
        again = hook.state_dict()
        for name, parameter in model.module.named_parameters() if halved.size() == 2 else ():
            assert abs(report(hook, parameter).residual_norm / facts["norms"][name] - 1) < 1e-6
            assert torch.equal(*(it["codecs"][halved.rank()][name] for it in (again, saved)))

        model, hook = stored.hooked()  # which must also hold after it has been saved anew
        hook.load_state_dict(again)
        assert_nothing_is_owed(model, hook, facts["delivered"])


@started()
def test_a_state_file_of_release_1_0_0_loads_whole():
    for comes_first in True, False:
        if comes_first:
            hooked(name="stored"), gc.collect(), hooked()  # so that no earlier hook has the name
            halved.state.load(stored.FOLDER / "all.state", any_layout=True)
        model, hook = stored.hooked()
        if not comes_first:
            halved.state.load(stored.FOLDER / "all.state", any_layout=True)
        if halved.size() == 2:
            facts = torch.load(stored.FOLDER / f"rank{halved.rank()}.pt")
            assert_nothing_is_owed(model, hook, facts["delivered"])
        assert hook.state_dict()["in_memory_order"] == ["kernel"]


@started()
def test_state_saved_outside_the_hook_keeps_its_order():
    def kernel(model, step):
        return stored.averaged(model, stored.gradients_of(halved.rank(), step))["kernel"]

    for undo in lambda: None, halved.state.drop, halved.state.rollback:
        halved.state.mark()
        model, _ = stored.hooked()
        kernel(model, 0)
        undo()
        for step in range(stored.STEPS):
            kernel(model, step)
        saved = halved.state.export()
        unbroken = kernel(model, stored.STEPS)
        model, _ = stored.hooked()
        halved.state.restore(saved)
        assert torch.equal(kernel(model, stored.STEPS), unbroken)
    halved.state.drop()


@started()
def test_two_models_keep_apart():
    (first, hook), (second, _) = hooked(), hooked()
    steps = [backward(first, 0)]
    saved = hook.state_dict()
    steps += [backward(first, 0), backward(first, 0)]
    assert torch.equal(backward(second, 0), steps[0])
    assert torch.equal(backward(second, 0), steps[1])
    hook.load_state_dict(saved)
    first.zero_grad(), second.zero_grad()
    (loss(first, 0) + loss(second, 0)).backward()
    assert torch.equal(gradients(first), steps[1]) and torch.equal(gradients(second), steps[2])


@started()
def test_one_ranks_state_is_enough_only_if_codecs_keep_none():
    for codec in ("q4", STATEFUL):
        model, hook = hooked(codec)
        train(model, range(2))
        dist.broadcast_object_list(from_rank_0 := [hook.state_dict()])
        train(model, [2])
        if codec == STATEFUL:
            with raises(halved.MismatchError, match="all_ranks=True"):
                hook.load_state_dict(*from_rank_0)
            assert hook.step == 3 and report(hook, model.module.first.weight).residual_norm > 0
        hook.load_state_dict(*from_rank_0, strict=codec == "q4")
        assert hook.step == 2 and not hook.state_dict()["needed"]
        assert_identical_everywhere(train(model, [2]))


@started()
def test_a_bad_state_dict_fails_on_all_ranks_and_changes_nothing():
    (model, hook), (twin, _) = hooked(), hooked()
    train(model, [0])
    saved = hook.state_dict()
    train(model, [1])
    with raises(halved.MismatchError, match="another model"):
        hook.load_state_dict(hooked(module=nn.Linear(2, 2))[1].state_dict())
    if halved.rank() == 1:
        saved["codecs"][1]["first.weight"][-20] ^= 1
    with raises(halved.Error, match="damaged" if halved.rank() == 1 else "another rank"):
        hook.load_state_dict(saved)
    assert torch.equal(train(model, [2]), train(twin, range(3)))


@started()
def test_a_resized_parameter_is_refused_or_starts_afresh():
    model, hook = hooked()
    train(model, [0])
    saved, resized = hook.state_dict(), Net()
    resized.side, resized.last = nn.Linear(128, 64), nn.Linear(64, 8)
    model, hook = hooked(module=resized)
    with raises(halved.MismatchError, match="differ in last.weight, side.bias"):
        hook.load_state_dict(saved)
    hook.load_state_dict(saved, strict=False)
    assert report(hook, model.module.first.weight).state_bytes > 0
    assert_identical_everywhere(train(model, [1]))


@started()
def test_a_discarded_models_state_is_freed():
    model, hook = hooked()
    backward(model, 0)
    name = hook.name_of(model.module.first.weight)
    assert halved.stats_of(name).state_bytes > 0
    del model, hook
    gc.collect()
    hooked()
    with raises(halved.ArgumentError, match="nothing is known"):
        halved.stats_of(name)
