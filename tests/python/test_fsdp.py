"""`register` on a model that fully_shard has divided. With four ranks the meshes include HSDP's."""

import itertools

import halved
import torch
from halved.torch import hook_of, register
from hook_support import hooked, through_a_file
from pytest import raises
from replicas import Net, assert_identical_everywhere, backward, flat, loss, mean_gradient, started
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Shard


def meshes():
    size = halved.size()
    ranks = torch.arange(size)
    shapes = [
        (replicas, size // replicas) for replicas in range(2, size + 1) if size % replicas == 0
    ]
    return [
        DeviceMesh("cpu", ranks),
        *(
            DeviceMesh("cpu", ranks.view(it), mesh_dim_names=("replicas", "shards"))
            for it in shapes
        ),
    ]


def sharded(mesh, net=None, **options):
    net = net or Net()
    fully_shard(net.middle, mesh=mesh, **options)
    return fully_shard(net, mesh=mesh, **options)


def whole_gradient(model):
    return flat(parameter.grad.full_tensor() for parameter in model.parameters())


def sharded_backward(model, step, **more):
    model.zero_grad()
    loss(model, step, **more).backward()
    return whole_gradient(model)


def error_of(result, wanted):
    return ((result - wanted).norm() / wanted.norm()).item()


def everyones(step):
    return mean_gradient(step, range(halved.size()))


@started("gloo")
def test_gradients_are_as_close_as_the_codec_allows():
    bounds = {
        "none": (0, 1e-6),
        "q8": (1e-4, 0.02),
        "q8,feedback=1": (1e-4, 0.02),
        "q4": (0.02, 0.2),
    }
    for mesh, (codec, (least, most)) in itertools.product(meshes(), bounds.items()):
        hook = register(model := sharded(mesh), codec, warmup=1)
        assert error_of(sharded_backward(model, 0), everyones(0)) < 1e-6
        result = sharded_backward(model, 1)
        assert least <= error_of(result, everyones(1)) < most, codec
        assert_identical_everywhere(result)
        assert hook.step == 2 and hook_of(model) is hook
        assert hook.codecs["middle.weight"] == codec


@started()
def test_fsdps_own_options_keep_their_meaning():
    def by_columns(parameter):
        return Shard(1) if parameter.dim() == 2 and 64 % halved.size() == 0 else None

    def accumulate(model):
        model.set_requires_all_reduce(False)
        loss(model, 5).backward()
        model.set_requires_all_reduce(True)

    for mesh, (options, prepare) in itertools.product(
        meshes(),
        [
            ({"shard_placement_fn": by_columns}, lambda model: None),
            ({"mp_policy": MixedPrecisionPolicy(reduce_dtype=torch.float16)}, lambda model: None),
            ({}, lambda model: model.set_gradient_divide_factor(7)),
            ({}, lambda model: model.set_force_sum_reduction_for_comms(True)),
            ({}, accumulate),
        ],
    ):
        results = []
        for codecs in None, {"*.weight": "q8"}, {"*.weight": "q8,feedback=1"}:
            model = sharded(mesh, **options)
            if codecs:
                register(model, codecs)
            prepare(model)
            loss(model, 0).backward()
            results.append(whole_gradient(model))
        assert all(0 < error_of(ours, results[0]) < 0.02 for ours in results[1:]), (mesh, options)


@started("gloo")
def test_an_unused_layer_and_a_model_from_the_meta_device():
    with torch.device("meta"):
        net = Net()
    hook = register(model := sharded(meshes()[0], net), "q2")
    model.to_empty(device="cpu")
    for parameter in model.parameters():
        nn.init.constant_(parameter, 0.01)
    for side in True, False, True:
        model.zero_grad()
        loss(model, 0, side=side).backward()
    calls = [halved.stats_of(hook.name_of(it.weight)).calls for it in (model.side, model.last)]
    assert calls == [2, 3]


@started("gloo")
def test_a_model_with_no_sharded_root_counts_each_pass_once():
    net = Net()
    for layer in net.children():
        fully_shard(layer, mesh=meshes()[0])
    hook = register(net, "q4", warmup=2)
    errors = [error_of(sharded_backward(net, step), everyones(step)) for step in range(3)]
    assert hook.step == 3 and max(errors[:2]) < 1e-6 and errors[2] > 0.02


@started("gloo")
def test_state_moves_between_ddp_and_every_mesh():
    """An exact step with no gradient brings out what is still owed."""
    model, hook = hooked()
    sent = backward(model, 0)
    saved = through_a_file(hook.state_dict())
    for step, mesh in enumerate(meshes(), start=1):
        hook = register(model := sharded(mesh), "topk:0.05")
        hook.load_state_dict(saved)
        sent += sharded_backward(model, step)
        saved = through_a_file(hook.state_dict())
    wanted = sum(map(everyones, range(step + 1)))
    register(model := sharded(mesh), "none").load_state_dict(saved)
    (0 * loss(model, 0)).backward()
    assert error_of(sent, wanted) > 0.1 and error_of(sent + whole_gradient(model), wanted) < 1e-6


@started("gloo")
def test_a_scaler_changes_nothing():
    results = []
    for is_on, is_given in (False, False), (True, False), (True, True):
        scaler = torch.amp.GradScaler("cpu", 1024, growth_interval=2, enabled=is_on)
        model = sharded(meshes()[-1])
        register(model, "q2", name="same", scaler=scaler if is_given else None)
        optimizer = torch.optim.SGD(model.parameters(), 0.25)
        for step in (each for each in range(6) if is_on or each != 3):
            model.zero_grad()
            overflows = step == 3 and halved.rank() == 1
            scaler.scale(loss(model, step) * (torch.inf if overflows else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
        results.append(flat(parameter.full_tensor() for parameter in model.parameters()))
    assert torch.equal(results[0], results[1]) and torch.equal(results[0], results[2])


@started("gloo")
def test_weights_are_compressed_only_on_request():
    mesh, x = meshes()[0], torch.ones(4, 64)
    exact, stored = Net()(x), flat(Net().parameters())
    register(model := sharded(mesh), "q4")
    assert torch.equal(model(x), exact)
    register(model := sharded(mesh), "none", weights="q8")
    result = model(x).detach()
    assert 0 < error_of(result, exact) < 0.05
    assert_identical_everywhere(result)
    assert 0 < error_of(sharded_backward(model, 0), everyones(0)) < 0.05
    assert torch.equal(flat(parameter.full_tensor() for parameter in model.parameters()), stored)
    with raises(halved.ArgumentError, match="weights are gathered"):
        register(sharded(mesh), weights="topk:0.1")
    with raises(TypeError, match="fully_shard, not Net"):
        register(Net())
