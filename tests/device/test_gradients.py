"""DDP and FSDP2 on any device and over any group, against gradients that one rank works out alone."""

import pytest
import torch
import torch.distributed as dist
from halved.torch import register
from replicas import Net, assert_identical_everywhere, flat, replicated
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

# The most squared error, as a share of the gradient's energy.
LIMITS = {"none": 1e-10, "q4": 0.02, "q2": 0.3}


def loss(model, device, step, rank):
    seeded = torch.Generator().manual_seed(1000 * step + rank)
    x = torch.randn(16, 64, generator=seeded).to(device)
    return (model(x) - x[:, :8]).square().mean()


def exact_gradients(device, step):
    alone = Net().to(device)
    for rank in range(dist.get_world_size()):
        (loss(alone, device, step, rank) / dist.get_world_size()).backward()
    return [parameter.grad for parameter in alone.parameters()]


def check(ours, exact, codec):
    error = float((flat(ours) - flat(exact)).square().sum() / flat(exact).square().sum())
    assert error <= LIMITS[codec]
    assert codec == "none" or error > LIMITS["none"], "no codec ran"


def check_ddp(model, device, codec, scaler=None):
    for step in range(3):
        model.zero_grad()
        pending = loss(model, device, step, dist.get_rank())
        (scaler.scale(pending) if scaler else pending).backward()
        if scaler:
            scaler.unscale_(torch.optim.SGD(model.parameters()))
            scaler.update()
        ours = [parameter.grad for parameter in model.parameters()]
        check(ours, exact_gradients(device, step), codec)
        assert_identical_everywhere(flat(ours))


def test_ddp_without_a_hook(device):
    check_ddp(replicated(Net().to(device)), device, "none")


@pytest.mark.parametrize("codec", LIMITS)
def test_ddp(device, codec):
    register(model := replicated(Net().to(device)), codec)
    check_ddp(model, device, codec)


def test_ddp_with_a_changing_loss_scale(device):
    register(model := replicated(Net().to(device)), "q2")
    check_ddp(model, device, "q2", torch.amp.GradScaler(device.type, 4.0, growth_interval=1))


def test_ddp_beside_the_groups_own_calls(device):
    """As SyncBatchNorm and tensor parallelism make them, between one bucket and the next."""
    sums = []

    def add_up(_module, _outputs):
        dist.all_reduce(total := torch.ones(1 << 18, device=device))
        sums.append(total)

    register(model := replicated(Net().to(device)), "q4")
    for layer in model.module.middle, model.module.side:
        layer.register_full_backward_pre_hook(add_up)
    check_ddp(model, device, "q4")
    assert len(sums) == 6 and all((total == dist.get_world_size()).all() for total in sums)


@pytest.mark.parametrize("codec", LIMITS)
def test_fsdp(device, codec):
    rank, size = dist.get_rank(), dist.get_world_size()
    model, mesh = Net().to(device), init_device_mesh(device.type, (size,))
    for module in model.first, model.middle, model:
        fully_shard(module, mesh=mesh)
    register(model, codec)
    for step in range(3):
        model.zero_grad()
        loss(model, device, step, rank).backward()
        shares = [whole.chunk(size)[rank] for whole in exact_gradients(device, step)]
        check([parameter.grad.to_local() for parameter in model.parameters()], shares, codec)
