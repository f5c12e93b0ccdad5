"""The DDP hook."""

import contextlib
import gc
import io
import itertools

import halved
import stored
import torch
import torch.distributed as dist
from halved.torch import register
from harness import raises
from replicas import (
    Net,
    assert_identical_everywhere,
    assert_rounding_apart,
    backward,
    flat,
    gradients,
    interrupt_backward,
    loss,
    mean_gradient,
    replicated,
    started,
    train,
)
from scalers import Foreign, scaler_subclasses
from torch import nn
from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler

CODECS = (
    *("q4", "q1", "q8", "q:nmse=0.01", "fp16", "bf16", "abs:1e-5", "lossless"),
    *("onebit", "onebit,momentum=0.5", "tbq:0.001", "terngrad", "minmax:4", "dithering:4"),
    *("randomk:0.2", "topk:0.05", "graddrop:0.05", "dgc:0.05", "powersgd:4"),
    *("qsgd-mn:4", "qsgd-mn-ts:2/6", "grandk-mn:2000", "grandk-mn-ts:2000"),
)
STATEFUL = "topk:0.05"


def hooked(codec=STATEFUL, module=None, ddp=None, **options):
    model = replicated(module, **(ddp or {}))
    return model, register(model, codec, **options)


def report(hook, parameter):
    return halved.stats_of(hook.name_of(parameter), process_set=hook.process_set)


def through_a_file(saved):
    torch.save(saved, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


# ---- Without a codec ----------------------------------------------------------------------------


@started("gloo")
def test_equals_stock_ddp_beside_gloo():
    for dtype, options in [
        (torch.float32, {}),
        (torch.float32, {"gradient_as_bucket_view": True}),
        (torch.float32, {"static_graph": True}),
        (torch.float32, {"find_unused_parameters": True}),
        (torch.float64, {"bucket_cap_mb": 25}),
        (torch.bfloat16, {}),
    ]:
        stock = replicated(Net().to(dtype), **options)
        ours, hook = hooked("none", Net().to(dtype), options)
        for step in range(3):
            assert_rounding_apart(backward(ours, step), backward(stock, step))
        assert hook.step == report(hook, ours.module.last.bias).calls == 3


@started("gloo")
def test_sparse_complex_tied_frozen_and_channels_last():
    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.table = nn.Embedding(50, 16, sparse=True)
            self.conv = nn.Conv2d(4, 4, 2).to(memory_format=torch.channels_last)
            self.twin = self.conv
            self.turn = nn.Parameter(torch.randn(4, dtype=torch.complex64))
            self.frozen = nn.Parameter(torch.ones(4), requires_grad=False)

        def forward(self, words):
            x = self.table(words).view(-1, 4, 2, 2)
            return ((self.conv(x) * self.twin(x)).flatten(1) * self.turn * self.frozen).abs().sum()

    stock, ours = replicated(Odd()), hooked("none", Odd())[0]
    for step in range(3):
        for model in (stock, ours):
            model.zero_grad()
            model(torch.arange(5) * (halved.rank() + step)).backward()
        for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
            if theirs.requires_grad:
                assert mine.grad.layout == theirs.grad.layout
                assert_rounding_apart(mine.grad.to_dense(), theirs.grad.to_dense())


@started("gloo")
def test_uneven_inputs():
    for by_all_ranks in True, False:
        weights = []
        for model in (replicated(), hooked("none")[0]):
            with model.join(divide_by_initial_world_size=by_all_ranks):
                train(model, range(2 + halved.rank()))
            weights.append(flat(model.parameters()))
        assert_rounding_apart(*weights)


@started("gloo")
def test_a_layer_that_is_frozen_between_ddp_and_register():
    for is_sparse in False, True:
        results = []
        for codec in None, "none":
            torch.manual_seed(0)
            layers = nn.Embedding(4, 3, sparse=is_sparse), nn.Linear(3, 3), nn.Linear(3, 1)
            model = replicated(nn.Sequential(*layers), find_unused_parameters=True)
            model.module[1].requires_grad_(False)
            if codec:
                register(model, codec)
            for is_thawed in False, True:
                model.module[1].requires_grad_(is_thawed)
                model.zero_grad()
                model(torch.tensor([halved.rank()])).sum().backward()
                assert (model.module[1].weight.grad is not None) == is_thawed
            results.append(model.module[1].weight.grad)
        assert_rounding_apart(*results)


def test_subgroups():
    ends = [0, halved.size() - 1]
    for backend in ("halved", "gloo"):
        with started(backend):
            group = dist.new_group(ends)
            given = halved.add_process_set(ends) if backend == "gloo" else None
            if halved.rank() in ends:
                model = replicated(process_group=group)
                if backend == "gloo" and halved.size() > 2:
                    with raises(halved.StateError, "2 replicas"):
                        register(model)
                register(model, "none", process_set=given)
                assert_rounding_apart(backward(model, 0), mean_gradient(0, ends))
            assert_identical_everywhere(train(hooked()[0], range(2)))
    halved.remove_process_set(given)


# ---- With one -----------------------------------------------------------------------------------


@started()
def test_replicas_stay_identical_and_learn_with_every_codec():
    exact = train(replicated(), range(8))
    for codec in CODECS:
        model, hook = hooked(codec)
        weights = train(model, range(8))
        assert_identical_everywhere(weights)
        assert report(hook, model.module.middle.weight).codec != "none", codec
        assert codec == "lossless" or not torch.allclose(weights, exact, 0, 1e-7), codec
        assert loss(model.module, 0) < loss(Net(), 0), codec


@started("gloo")
def test_a_codec_beside_gloo():
    model, _ = hooked("q4")
    result, exact = backward(model, 0), mean_gradient(0, range(halved.size()))
    assert 0.01 < (result - exact).norm() / exact.norm() < 0.2
    assert_identical_everywhere(train(model, range(3)))


@started()
def test_buckets_do_not_change_a_bit():
    for codec in ("q2", "powersgd:4"):
        weights, layouts = [], set()
        for megabytes, view in ((0.001, False), (0.07, True), (25, False)):
            ddp = {"bucket_cap_mb": megabytes, "gradient_as_bucket_view": view}
            model, _ = hooked(codec, ddp=ddp, name="same")
            weights.append(train(model, range(4)))
            logged = model._get_ddp_logging_data()
            assert logged["has_rebuilt_buckets"]
            layouts.add(logged["rebuilt_bucket_sizes"])
        assert len(layouts) == 3
        assert all(torch.equal(each, weights[0]) for each in weights)


@started()
def test_the_layout_in_memory_does_not_change_a_bit():
    def gradient(codec, arrange, dtype):
        module = stored.Weights()
        module.kernel = nn.Parameter(arrange(torch.zeros(16, 8, 3, 5, dtype=dtype)))
        model, _ = hooked(codec, module, name="same")
        generator = torch.Generator().manual_seed(halved.rank())
        for _ in range(2):
            given = {
                "kernel": torch.randn(16, 8, 3, 5, generator=generator),
                "vector": 1,
                "matrix": 1,
            }
            model.zero_grad()
            model(given).real.backward()
        return model.module.kernel.grad

    for codec, dtype in ("powersgd:1", torch.float32), ("q2", torch.float32), ("q4", torch.cfloat):
        wanted = gradient(codec, lambda x: x, dtype)
        for arrange in (
            lambda x: x.to(memory_format=torch.channels_last),
            lambda x: x.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0),
        ):
            assert torch.equal(gradient(codec, arrange, dtype), wanted), codec


@started()
def test_feedback_survives_the_rebuild():
    """An exact call sends what is left, so the gradients add up to the exact ones."""
    model, hook = hooked()
    total = sum(backward(model, step) for step in range(3))
    exact = sum(mean_gradient(step, range(halved.size())) for step in range(4))
    hook.warmup = 4
    assert (total + backward(model, 3) - exact).abs().max() < 1e-6 < (total - exact).abs().max()


@started()
def test_warmup():
    model, _ = hooked(warmup=2)
    ranks = range(halved.size())
    errors = [(backward(model, s) - mean_gradient(s, ranks)).abs().max() for s in range(3)]
    assert max(errors[:2]) < 1e-7 and errors[2] > 1e-4


@started()
def test_a_codec_for_each_parameter():
    def by_shape(name, parameter):
        return "none" if parameter.dim() == 1 else "q8" if name.startswith("last") else "q2"

    for codecs in (by_shape, {"last.weight": "q8", "*.weight": "q2"}):
        model, hook = hooked(codecs)
        backward(model, 0)
        for name, parameter in model.module.named_parameters():
            assert hook.codecs[name] == by_shape(name, parameter)
            assert report(hook, parameter).codec.startswith(hook.codecs[name])


@started()
def test_accumulation_sends_once():
    model, hook = hooked(name="same")
    for step in range(3):
        with model.no_sync() if step < 2 else contextlib.nullcontext():
            loss(model, step).backward()
    assert hook.step == report(hook, model.module.first.weight).calls == 1
    local = Net()
    for step in range(3):
        loss(local, step).backward()
    for mine, alone in zip(model.parameters(), local.parameters(), strict=True):
        wanted = halved.allreduce(alone.grad.numpy(), "average", codec=STATEFUL, name="alone")
        halved.state.drop("alone")
        assert torch.equal(mine.grad, torch.from_numpy(wanted))


@started()
def test_a_parameter_that_no_rank_uses_keeps_its_state():
    for options in ({}, {"gradient_as_bucket_view": True}):
        model, hook = hooked(ddp={"find_unused_parameters": True, **options})
        side = model.module.side.weight
        backward(model, 0)
        state, gradient = halved.state.export(hook.name_of(side)), side.grad.clone()
        assert report(hook, side).residual_norm > 0
        loss(model, 1, side=False).backward()
        assert torch.equal(side.grad, gradient)
        backward(model, 2, side=False)
        assert side.grad is None
        assert (halved.state.export(hook.name_of(side)) == state).all()

        assert_identical_everywhere(backward(model, 3, side=halved.rank() == 0))
        assert side.grad.abs().max() > 0
        assert_identical_everywhere(train(model, range(4, 6)))


@started()
def test_a_head_that_the_loss_leaves_out_keeps_its_state():
    class TwoHeads(Net):
        def forward(self, x):
            return super().forward(x, side=False), self.side(x.repeat(1, 2))

    model, hook = hooked(module=TwoHeads(), ddp={"find_unused_parameters": True})
    name, x = hook.name_of(model.module.side.weight), torch.randn(16, 64)
    sum(head.square().mean() for head in model(x)).backward()
    state = halved.state.export(name)
    model.zero_grad()
    model(x)[0].square().mean().backward()
    assert model.module.side.weight.grad is None
    assert (halved.state.export(name) == state).all()


@started("gloo")
def test_unused_parameters_as_in_stock_ddp():
    for options, uses in [
        ({}, [True, False, halved.rank() == 1, False]),
        ({"skip_all_reduce_unused_params": True, "bucket_cap_mb": 0.001}, [False] * 3),
    ]:
        options["find_unused_parameters"] = True
        stock, ours = replicated(**options), hooked("none", ddp=options)[0]
        for step, side in enumerate(uses):
            assert_rounding_apart(backward(ours, step, side=side), backward(stock, step, side=side))
            assert (ours.module.side.bias.grad is None) == (stock.module.side.bias.grad is None)


# ---- With a GradScaler ---------------------------------------------------------------------------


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


# ---- Checkpoints --------------------------------------------------------------------------------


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
            mean = sum(stored.gradients_of(rank, step)[name] for rank in (0, 1)) / 2
            momentum = decay * momentum + mean
            owed += mean + decay * momentum
        total = delivered[name] + coded[name] + rest[name]
        torch.testing.assert_close(total, owed, rtol=0, atol=1e-3)


@started()
def test_state_dicts_of_release_1_0_0_load_whole():
    facts = torch.load(stored.FOLDER / f"rank{halved.rank() % 2}.pt")
    for saved in facts["hook"], torch.load(stored.FOLDER / "all_ranks.pt"):
        model, hook = stored.hooked()
        if halved.size() != 2:
            with raises(halved.MismatchError, "of 2"):
                hook.load_state_dict(saved)
            continue
        hook.load_state_dict(saved)
        assert hook.step == stored.STEPS
        again = hook.state_dict()
        for name, parameter in model.module.named_parameters():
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
            with raises(halved.MismatchError, "all_ranks=True"):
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
    with raises(halved.MismatchError, "another model"):
        hook.load_state_dict(hooked(module=nn.Linear(2, 2))[1].state_dict())
    if halved.rank() == 1:
        saved["codecs"][1]["first.weight"][-20] ^= 1
    with raises(halved.Error, "damaged" if halved.rank() == 1 else "another rank"):
        hook.load_state_dict(saved)
    assert torch.equal(train(model, [2]), train(twin, range(3)))


@started()
def test_a_resized_parameter_is_refused_or_starts_afresh():
    model, hook = hooked()
    train(model, [0])
    saved, resized = hook.state_dict(), Net()
    resized.side, resized.last = nn.Linear(128, 64), nn.Linear(64, 8)
    model, hook = hooked(module=resized)
    with raises(halved.MismatchError, "differ in last.weight, side.bias"):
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
    with raises(halved.ArgumentError, "nothing is known"):
        halved.stats_of(name)


# ---- Faults -------------------------------------------------------------------------------------


@started()
def test_bad_arguments():
    model = replicated()
    for kind, pattern, attempt in [
        (TypeError, "DistributedDataParallel, not Net", lambda: register(Net())),
        (ValueError, "q44", lambda: register(model, "q44")),
        (ValueError, "matches 'fist", lambda: register(model, {"fist.*": "q4"})),
        (TypeError, "codec must be", lambda: register(model, 4)),
        (TypeError, "codec must be", lambda: register(model, lambda *_: None)),
        (ValueError, "warmup", lambda: register(model, warmup=-1)),
        (TypeError, "GradScaler", lambda: register(model, scaler=1024.0)),
    ]:
        with raises(kind, pattern):
            attempt()
    register(model, "q4" if halved.rank() else "q8")
    with raises(halved.MismatchError, "codec"):
        backward(model, 0)


@started()
def test_ctrl_c_in_backward():
    model, _ = hooked()
    interrupt_backward(model)
    for handle in list(halved.handle.in_flight):
        handle.wait()


@started()
def test_data_loader_workers_fork_while_calls_run():
    class Ranks(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            with raises(halved.StateError, "DataLoader worker"):
                halved.barrier()
            return index, halved.rank(), dist.get_rank()

    loader = torch.utils.data.DataLoader(
        Ranks(), None, num_workers=2, multiprocessing_context="fork"
    )
    (model, _), (twin, _) = hooked(), hooked()
    for _ in range(2):
        work = dist.all_reduce(meanwhile := torch.ones(1 << 22), async_op=True)
        for step, *ranks in loader:
            assert ranks == [halved.rank()] * 2
            weights = train(model, [step])
        assert work.wait() and (meanwhile == halved.size()).all()
        assert torch.equal(weights, train(twin, range(4)))
