"""The DDP hook under a GradScaler."""

import itertools

import halved
import torch
from hook_support import STATEFUL, hooked, report, through_a_file
from replicas import (
    flat,
    loss,
    started,
)
from scalers import Foreign, scaler_subclasses
from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler


def growing_scaler(scale=1024):
    return torch.amp.GradScaler("cpu", init_scale=scale, growth_interval=2)


def train_scaled(model, scaler, steps, overflows=(), optimizers=None):
    """Without a scaler, it leaves out the steps that overflow. Gives the weights."""
    optimizers = optimizers or [torch.optim.SGD(model.parameters(), 0.25)]
    scaler = scaler or torch.amp.GradScaler("cpu", enabled=False)
    for step in (each for each in steps if scaler.is_enabled() or each not in overflows):
        model.zero_grad()
        scaled = scaler.scale(loss(model, step))
        if step in overflows and halved.rank() == 1:
            scaled = scaled + model.module.last.weight[0, 0] * torch.inf
        scaled.backward()
        for optimizer in optimizers:
            scaler.step(optimizer)
        scaler.update()
    return flat(model.parameters())


@started()
def test_a_scaler_changes_nothing_and_a_skipped_step_leaves_no_trace():
    for codec in (STATEFUL, "onebit,momentum=0.5", "powersgd:4", "q4"):
        wanted = train_scaled(hooked(codec, name="same")[0], None, range(8), (0, 4))
        for ddp, is_given in itertools.product(({}, {"find_unused_parameters": True}), (1, 0)):
            scaler = growing_scaler()
            model, hook = hooked(codec, ddp=ddp, scaler=scaler if is_given else None, name="same")
            train_scaled(model, scaler, range(5), (0, 4))
            assert scaler.get_scale() == 512
            if halved.rank() == 0:
                hook.state_dict()
            assert torch.equal(train_scaled(model, scaler, range(5, 8)), wanted), (codec, is_given)


@started("gloo")
def test_any_kind_of_scaler_leaves_no_trace_of_a_skipped_step():
    wanted = train_scaled(hooked(name="same")[0], None, range(6), [3])
    subclasses = ShardedGradScaler, *scaler_subclasses()
    for kind, is_given in *itertools.product(subclasses, (True, False)), (Foreign, True):
        scaler = kind("cpu", 1024, growth_interval=2)
        model, _ = hooked(scaler=scaler if is_given else None, name="same")
        assert torch.equal(train_scaled(model, scaler, range(6), [3]), wanted), (kind, is_given)


@started()
def test_an_overflow_undoes_only_the_skipped_optimisers_state():
    model, hook = hooked(scaler=(scaler := growing_scaler()))
    first, last = model.module.first, model.module.last
    optimizers = [torch.optim.SGD(layer.parameters(), 0.25) for layer in (first, last)]
    train_scaled(model, scaler, [0], [0], optimizers)
    hook.state_dict()
    assert report(hook, first.weight).residual_norm > 0 == report(hook, last.weight).residual_norm


@started("gloo")
def test_a_scaler_goes_with_uneven_inputs():
    """Ranks that have joined miss an overflow and a growth, and start the next epoch out of date."""
    results = []
    for scaler, is_given in (None, False), (growing_scaler(), True), (growing_scaler(), False):
        model, _ = hooked("q2", scaler=scaler if is_given else None, name="same")
        for overflow in 2, 5:
            with model.join():
                train_scaled(model, scaler, range(6 if halved.rank() == 1 else 2), [overflow])
        results.append(flat(model.parameters()))
    assert torch.equal(results[0], results[1]) and torch.equal(results[0], results[2])


@started()
def test_a_run_resumes_under_another_loss_scale():
    model, hook = hooked(name="same")
    train_scaled(model, scaler := growing_scaler(), range(4))
    weights, saved = through_a_file([model.state_dict(), hook.state_dict()])
    wanted = train_scaled(model, scaler, range(4, 7))
    for scaler, is_given in (None, False), (growing_scaler(8), True), (growing_scaler(8), False):
        model, hook = hooked(scaler=scaler if is_given else None, name="same")
        model.load_state_dict(weights)
        hook.load_state_dict(saved)
        assert torch.equal(train_scaled(model, scaler, range(4, 7)), wanted)
