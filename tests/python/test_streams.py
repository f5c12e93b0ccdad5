"""What the package does for CUDA tensors, on stand-ins. tests/device has the tests for real ones."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import halved
import torch
import torch.distributed as dist
from halved import collectives
from halved.torch import register
from halved.torch.tensors import tensors
from interrupts import go
from pretend_cuda import Stream, key_of, pretended
from replicas import assert_rounding_apart, backward, gradients, mean_gradient, replicated, started


def elsewhere(function):
    """On another thread, whose stream is the default one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_a_call_passes_its_current_stream():
    values = torch.ones(6)
    with pretended() as gpu, mock.patch.object(collectives, "Handle") as handle:
        for start in (tensors.allreduce_async, tensors.broadcast_async, tensors.alltoall_async):
            with gpu.on(Stream()) as stream:
                start(values, out=values)
            assert handle.call_args.args[-1].stream == stream.cuda_stream
    with mock.patch.object(collectives, "Handle") as handle:
        tensors.allreduce_async(values)
        assert handle.call_args.args[-1].stream is None


def test_a_handle_is_joined_by_each_stream_that_waits():
    values = torch.ones(4, 6).t()  # which is copied back after the call
    with pretended() as gpu:
        with gpu.on(Stream()) as callers:
            handle = tensors.allreduce_async(values, out=values)
        elsewhere(handle.wait)
        assert gpu.writes[key_of(values)][0] is callers
        with gpu.on(Stream()) as side:
            assert not gpu.is_ready(values, side)
            handle.wait()
            assert gpu.is_ready(values, side) and gpu.is_kept_for(values, side)
    assert (values == halved.size()).all()


@started()
def test_work_is_joined_by_each_stream_that_waits():
    parts = [torch.zeros(3) for _ in range(halved.size())]
    for wait in ("wait", "result", "is_completed"):
        with pretended() as gpu:
            with gpu.on(Stream()) as callers:
                work = dist.all_gather(parts, torch.ones(3), async_op=True)
                future = work.get_future()
            future.settled.wait()
            assert gpu.future_streams == [callers]
            assert all(gpu.writes[key_of(part)][0] is callers for part in parts)
            with gpu.on(Stream()) as side:
                assert not gpu.is_ready(parts[-1], side)
                getattr(work, wait)()
                assert all(gpu.is_ready(it, side) and gpu.is_kept_for(it, side) for it in parts)


def test_a_new_result_is_allocated_without_a_wait():
    with pretended() as gpu, gpu.on(Stream()) as callers:
        gathered = tensors.allgather(torch.ones(1 + halved.rank(), 2))
        assert gpu.users[key_of(gathered)] == [gpu.ours, callers]


def test_the_group_takes_a_device_id():
    gpu = torch.device("cuda", 0)
    with (
        mock.patch.multiple(
            torch.accelerator, current_accelerator=lambda *_: gpu, device_count=lambda: 1
        ),
        started(device_id=gpu),
    ):
        for group in dist.group.WORLD, dist.new_group():
            dist.all_reduce(total := torch.ones(1), group=group)
            assert total == halved.size()


@started()
def test_register_opens_the_gpu():
    on_host, on_gpu = replicated(), replicated()
    before = halved.stats().calls
    register(on_host, "q4", name="host")
    assert halved.stats().calls == before
    with pretended():
        register(on_gpu, "q4", name="gpu")
    assert halved.stats().calls == before + 1


@started()
def test_backward_goes_on_past_the_last_bucket():
    """Rank 0 lets the others start only from a part of its graph that comes after the model's."""
    register(model := replicated(), "none")
    backward(model, 0)
    backward(model, 1)  # in which the ranks agree on new buckets
    model.zero_grad()
    x = torch.randn(16, 64, generator=torch.Generator().manual_seed(2000 + halved.rank()))
    upstream = x.clone().requires_grad_()
    upstream.register_hook(lambda _: go() if halved.rank() == 0 else None)
    pending = (model(upstream * 1) - x[:, :8]).square().mean()
    if halved.rank() > 0:
        go()
    pending.backward()
    assert_rounding_apart(gradients(model), mean_gradient(2, range(halved.size())))


@started()
def test_backward_never_reads_the_loss_scale():
    """Reading it would wait for the GPU."""
    for is_given in (False, True):
        scaler = torch.amp.GradScaler("cpu", 4.0, growth_interval=1)
        register(model := replicated(), "q2", scaler=scaler if is_given else None)
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(3):
            scaled = scaler.scale(model(torch.ones(2, 64)).sum())
            with mock.patch.object(scaler, "get_scale", side_effect=AssertionError("read")):
                scaled.backward()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() == 32
