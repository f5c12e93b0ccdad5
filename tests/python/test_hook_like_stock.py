"""What works with stock DDP on Gloo also works under the hook."""

import contextlib
import copy
import io
import logging
import re

import halved
import torch
import torch.distributed as dist
from halved.torch import hook_of, register
from hook_support import hooked, report
from pytest import raises
from replicas import (
    Net,
    assert_identical_everywhere,
    assert_rounding_apart,
    backward,
    gradients,
    loss,
    mean_gradient,
    replicated,
    started,
)
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook


def everyones(step):
    return mean_gradient(step, range(halved.size()))


@started()
def test_compiled_models():
    for has_hook in False, True:
        torch._dynamo.reset()
        net = Net()
        net.register_buffer("broadcast in each step", torch.ones(3))
        model = torch.compile(replicated(net, bucket_cap_mb=25), backend="aot_eager")
        hook = register(model, "none") if has_hook else None
        for step in range(3):
            assert_rounding_apart(backward(model, step), everyones(step))
        assert hook_of(model) is hook


@started("gloo")
@torch._dynamo.config.patch(optimize_ddp="python_reducer")
def test_the_python_reducer():
    wanted = None
    for has_compiled_autograd in False, True:
        model, hook = hooked("q2", name="same")
        compiler = torch.compile(backend="eager")
        for step in range(2):
            model.zero_grad()
            pending = loss(model, step)
            with contextlib.ExitStack() as stack:
                if has_compiled_autograd:
                    stack.enter_context(torch._dynamo.compiled_autograd._enable(compiler))
                pending.backward()
        assert hook.step == 2 and report(hook, model.module.first.weight).codec.startswith("q2")
        assert_identical_everywhere(result := gradients(model))
        assert 0 < (result - everyones(1)).norm() < everyones(1).norm()
        assert wanted is None or torch.equal(result, wanted)
        wanted = result


@started("gloo")
def test_a_copy_of_the_model_is_plain_ddp():
    model, hook = hooked()
    backward(model, 0)
    torch.save(model, file := io.BytesIO())
    for twin in copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False):
        assert_rounding_apart(backward(twin, 1), everyones(1))
    assert hook.step == 1


@started("gloo")
def test_a_second_hook_is_refused():
    model = replicated()
    model.register_comm_hook(None, allreduce_hook)
    with raises(halved.StateError, match="hook already"):
        register(model)
    assert hook_of(model) is None
    assert_rounding_apart(backward(model, 0), everyones(0))


def fail_at(model, layer):
    def fail(_):
        raise MemoryError

    handle = getattr(model.module, layer).weight.register_hook(fail)
    with raises(MemoryError):
        backward(model, 9)
    handle.remove()


@started("gloo")
def test_training_goes_on_after_a_failed_backward_pass():
    """The layers run backwards from the last, so rank 0 may fail before its first bucket."""
    for early, recover in [
        ("side", lambda model: model.reducer._reset_state()),
        ("last", lambda model: model._update_process_group(dist.new_group())),
    ]:
        model, hook = hooked("none", ddp={"bucket_cap_mb": 0.001})
        backward(model, 0), backward(model, 1)
        fail_at(model, "first" if halved.rank() else early)
        recover(model)
        for step in 2, 3:
            assert_rounding_apart(backward(model, step), everyones(step))
        assert hook.step == 4


def test_a_subgroup_needs_no_argument_and_no_other_rank():
    ends = [0, halved.size() - 1]
    with started("gloo"):
        for group in dist.new_group(ends), dist.new_group(ends[::-1], sort_ranks=False):
            if halved.rank() in ends:
                model, _ = hooked("none", ddp={"process_group": group})
                assert_rounding_apart(backward(model, 0), mean_gradient(0, ends))


def summary_of(codec, module=None, **options):
    lines = []
    listener = logging.Handler()
    listener.emit = lambda record: lines.append(record.getMessage())
    logging.getLogger("halved").addHandler(listener)
    model, _ = hooked(codec, module, **options)
    for step in range(6):
        backward(model, step)
    logging.getLogger("halved").removeHandler(listener)
    assert len(lines) == (halved.rank() == 0)
    return halved.torch.broadcast_object(lines and lines[0])


@started()
def test_rank_0_says_once_what_is_compressed():
    size = halved.size()
    assert summary_of("none").endswith("all gradients go exact (as asked)")
    layers = nn.Sequential(nn.Linear(64, 4096, bias=False), nn.Linear(4096, 8, bias=False))
    line = summary_of({"0.*": "q4"}, layers, warmup=2)
    assert line.startswith(f"{size} nodes") and "q4 on 88.9%, 11.1% exact (as asked)" in line
    sent, plain = (
        float(n) * {"k": 1e3, "M": 1e6}[unit] for n, unit in re.findall(r"([\d.]+) (.)B", line)
    )
    crossings = 2 * (size - 1) / size
    assert abs(plain / (4 * 72 * 4096 * crossings) - 1) < 0.05
    assert abs(sent / ((64 / 2 + 4 * 8) * 4096 * crossings) - 1) < 0.05
