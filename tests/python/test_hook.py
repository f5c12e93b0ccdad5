"""The DDP hook."""

import contextlib

import halved
import stored
import torch
import torch.distributed as dist
from halved.torch import register
from hook_support import STATEFUL, hooked, report
from pytest import raises
from replicas import (
    Net,
    assert_identical_everywhere,
    assert_rounding_apart,
    backward,
    flat,
    interrupt_backward,
    loss,
    mean_gradient,
    replicated,
    started,
    train,
)
from torch import nn

CODECS = (
    *("q4", "q1", "q8", "q:nmse=0.01", "fp16", "bf16", "abs:1e-5", "lossless"),
    *("onebit", "onebit,momentum=0.5", "tbq:0.001", "terngrad", "minmax:4", "dithering:4"),
    *("randomk:0.2", "topk:0.05", "graddrop:0.05", "dgc:0.05", "powersgd:4"),
    *("qsgd-mn:4", "qsgd-mn-ts:2/6", "grandk-mn:2000", "grandk-mn-ts:2000"),
)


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
                    with raises(halved.StateError, match="2 replicas"):
                        register(model, process_set=0)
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


# ---- Faults -------------------------------------------------------------------------------------


@started()
def test_bad_arguments():
    model = replicated()
    for kind, pattern, attempt in [
        (TypeError, "DistributedDataParallel, or .*, not Net", lambda: register(Net())),
        (ValueError, "q44", lambda: register(model, "q44")),
        (ValueError, "matches 'fist", lambda: register(model, {"fist.*": "q4"})),
        (TypeError, "codec must be", lambda: register(model, 4)),
        (TypeError, "codec must be", lambda: register(model, lambda *_: None)),
        (ValueError, "warmup", lambda: register(model, warmup=-1)),
        (ValueError, "never gathers its weights", lambda: register(model, weights="q8")),
        (TypeError, "GradScaler", lambda: register(model, scaler=1024.0)),
    ]:
        with raises(kind, match=pattern):
            attempt()
    register(model, "q4" if halved.rank() else "q8")
    with raises(halved.MismatchError, match="codec"):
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
            with raises(halved.StateError, match="DataLoader worker"):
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
