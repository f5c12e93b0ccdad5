"""Streams, graphs and memory, which only a real GPU has. The default group is Halved's."""

import gc

import halved
import torch
import torch.distributed as dist
from halved.torch.tensors import tensors

SLOW = 200_000_000  # clock cycles


def late_ones(device, *shape):
    """They are written long after the host has gone on."""
    values = torch.zeros(shape, device=device)
    torch.cuda._sleep(SLOW)
    return values.add_(1)


def test_another_stream_sees_the_result(device):
    size = dist.get_world_size()
    for wait in (lambda work: work.wait(), lambda work: work.get_future().wait()):
        values = late_ones(device, 512, 512).t()  # which is copied back after the call
        work = dist.all_reduce(values, async_op=True)
        torch.cuda._sleep(SLOW)
        with torch.cuda.stream(torch.cuda.Stream()):
            wait(work)
            assert (values == size).all()
        torch.cuda.synchronize()


def test_a_new_result_waits_for_no_later_work(device):
    tensors.allgather(late_ones(device, 8, 1000))
    handle = tensors.allgather_async(late_ones(device, 8, 1000))
    torch.cuda._sleep(10 * SLOW)
    later = torch.cuda.current_stream().record_event()
    gathered = handle.wait()
    assert not later.query()
    assert gathered.sum() == 8000 * halved.size()


def test_a_graph_is_captured_beside_a_call(device):
    values, counter = torch.ones(1 << 20, device=device), torch.zeros(1, device=device)
    graph, default = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    with torch.cuda.graph(graph):
        counter += 1
        with torch.cuda.stream(default):
            tensors.allreduce(values, out=values)
    graph.replay()
    assert counter == 1 and (values == halved.size()).all()


def test_state_is_in_pytorchs_memory(device):
    values = torch.ones(1 << 20, device=device)
    tensors.allreduce(values, out=values)
    gc.collect()  # the models of earlier tests
    before = torch.cuda.memory_allocated()
    tensors.allreduce(values, out=values, name="kept", codec="q2")
    assert torch.cuda.memory_allocated() - before >= halved.stats_of("kept").state_bytes > 0
    halved.state.drop("kept")
    assert torch.cuda.memory_allocated() == before
