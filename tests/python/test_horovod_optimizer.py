"""DistributedOptimizer, against one process that trains on all ranks' batches; and the helpers
that make replicas start alike."""

import copy
import gc
import tempfile
import time

import halved
import halved.torch as hvd
import torch
from horovod_support import (
    assert_identical_on_all_ranks,
    distributed,
    everyones,
    loss_of,
    mean_loss,
    mine,
    network,
    of_rank,
    outer_ranks,
    own_loss,
    same,
    sgd,
    train,
    warnings_given,
)
from pytest import raises
from torch import nn
from torch.testing import assert_close


def compare(own=own_loss, whole=mean_loss, make=sgd, model=None, **keywords):
    model = model or network()
    reference = copy.deepcopy(model)
    with warnings_given() as warned:
        ours = train(model, distributed(model, make, **keywords), own)
    assert not warned, warned
    assert_close(ours, train(reference, make(reference), whole))
    assert_identical_on_all_ranks(ours)


def test_equals_training_on_all_batches():
    compare()
    compare(make=lambda model: torch.optim.AdamW(model.parameters(), eps=1e-4))
    compare(gradient_predivide_factor=4)
    compare(whole=lambda *at: [hvd.size() * loss for loss in mean_loss(*at)], op=hvd.Sum)


def test_groups():
    for count in 1, 3, 9:
        compare(groups=count)
    compare(num_groups=2)
    model = network()
    compare(model=model, groups=[[model[0].weight, model[2].bias]])


def test_gradients_leave_during_the_backward_pass():
    model = network()
    optimizer = hvd.DistributedOptimizer(sgd(model))
    before = halved.stats().calls
    loss_of(model, hvd.rank(), 0).backward()
    deadline = time.monotonic() + 30
    while halved.stats().calls < before + 4 + 1:  # and the count of who has started which
        assert time.monotonic() < deadline
        time.sleep(0.001)
    optimizer.synchronize()
    assert halved.stats().calls == before + 4 + 2


def test_accumulation():
    def twice(losses):
        return lambda model, step: (loss for at in (step, step + 9) for loss in losses(model, at))

    before = halved.stats().calls
    compare(twice(own_loss), twice(mean_loss), backward_passes_per_step=2)
    assert (
        halved.stats().calls - before == 3 * (4 + 2) + 1
    )  # steps, calls in each, and compare's own
    compare(twice(own_loss), twice(mean_loss), backward_passes_per_step=3)


def test_parameters_that_some_ranks_leave_unused():
    def partly(model, rank, step):
        return model[0].bias.square().sum() if rank == step else loss_of(model, rank, step)

    def whole(model, step):
        yield sum(partly(model, rank, step) for rank in range(hvd.size())) / hvd.size()

    for groups in None, 1:
        compare(lambda model, step: [partly(model, hvd.rank(), step)], whole, groups=groups)


def test_parameters_that_are_unfrozen_or_added_later():
    results = []
    for wrap, losses in (hvd.DistributedOptimizer, own_loss), (lambda plain: plain, mean_loss):
        model = network()
        model[2].weight.requires_grad_(False)
        model[0].requires_grad_(False)
        optimizer = wrap(sgd(model[2]))
        train(model, optimizer, losses)
        model.requires_grad_(True)
        optimizer.add_param_group({"params": model[0].parameters()})
        results.append(train(model, optimizer, losses))
    assert_close(*results)


def test_channels_last():
    model = nn.Sequential(nn.Unflatten(1, (4, 2, 2)), nn.Conv2d(4, 2, 2), nn.Flatten())
    hvd.broadcast_parameters(model.to(memory_format=torch.channels_last).state_dict(), 0)
    compare(model=model)


def test_gradients_that_autograd_makes_views_of_one_buffer():
    class Summed(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Parameter(torch.ones(64)), nn.Parameter(torch.zeros(64))

        def forward(self, x):
            return ((self.a.view(4, 16) + self.b.view(4, 16)) * x).sum(1, keepdim=True) / 64

    def whole(*at):
        return [hvd.size() * loss for loss in mean_loss(*at)]

    compare(whole=whole, model=(model := Summed()), op=hvd.Sum)
    assert model.a.grad.data_ptr() != model.b.grad.data_ptr()


def test_sparse_gradients():
    def looked_up(model, rank, step):
        return model(of_rank(rank, 3, dtype=torch.int64, salt=step)).square().sum()

    def own(model, step):
        """In the last step, rank 0 has no gradient."""
        return [] if (hvd.rank(), step) == (0, 2) else [looked_up(model, hvd.rank(), step)]

    def whole(model, step):
        ranks = range(step == 2, hvd.size())
        yield sum(looked_up(model, rank, step) for rank in ranks) / hvd.size()

    for dense in False, True:
        torch.manual_seed(0)
        model = nn.Embedding(6, 2, sparse=True)
        compare(own, whole, model=model, sparse_as_dense=dense)
        assert model.weight.grad.is_sparse


def test_codecs_train_and_keep_replicas_identical():
    for codec in hvd.Compression.fp16, hvd.Compression.q4, "onebit", "topk:0.1", "powersgd:2":
        model, exact = network(), network()
        optimizer = distributed(model, compression=codec)
        before = loss_of(model, 0, 99)
        assert_identical_on_all_ranks(ours := train(model, optimizer, own_loss, steps=20))
        assert not torch.allclose(ours[0], train(exact, sgd(exact), mean_loss, 20)[0], 0, 1e-6)
        assert loss_of(model, 0, 99) < before / 2, codec


def test_two_models_keep_their_codec_state_apart():
    alone, first, second = network(), network(), network(1)
    wanted = train(alone, distributed(alone, compression="topk:0.1"), own_loss)
    optimizers = [distributed(model, compression="topk:0.1") for model in (first, second)]
    for step in range(3):
        (loss_of(first, hvd.rank(), step) + loss_of(second, hvd.rank(), step)).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    same(list(first.parameters()), wanted)


def test_codec_state_goes_into_a_file_of_its_own():
    model = network()
    optimizer = distributed(model, compression="topk:0.1")
    train(model, optimizer, own_loss)
    saved = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
    saved = saved[0], hvd.broadcast_object(saved[1])  # as scripts save: on rank 0 alone

    def resumed():
        model.load_state_dict(saved[0])
        optimizer.load_state_dict(copy.deepcopy(saved[1]))
        return copy.deepcopy(train(model, optimizer, own_loss))

    with tempfile.TemporaryDirectory() as folder:
        path = hvd.broadcast_object(f"{folder}/state")
        halved.state.save(path)
        wanted = resumed()
        assert not torch.equal(resumed()[0], wanted[0])
        halved.state.load(path)
    same(resumed(), wanted)


def test_a_discarded_optimizer_sends_nothing():
    model = network()
    distributed(model)
    gc.collect()
    loss_of(model, hvd.rank(), 0).backward()
    loss_of(model, hvd.rank(), 0).backward()
    compare(model=model)


def test_clipping_between_synchronize_and_step():
    model, reference = network(), network()
    optimizer, plain = distributed(model), sgd(reference)
    next(own_loss(model, 0)).backward()
    next(mean_loss(reference, 0)).backward()
    optimizer.synchronize()
    norms = [nn.utils.clip_grad_norm_(each.parameters(), 0.1) for each in (model, reference)]
    before = halved.stats().calls
    with optimizer.skip_synchronize():
        optimizer.step()
    assert halved.stats().calls == before and norms[0] > 0.1
    plain.step()
    assert_close(list(model.parameters()), list(reference.parameters()))


def test_an_overflow_on_one_rank_skips_the_step_on_all():
    model = network()
    optimizer, scaler = distributed(model, compression="q4"), torch.amp.GradScaler("cpu", 1024)
    for step in range(3):
        before = model[0].weight.clone()
        optimizer.zero_grad()
        poison = torch.inf if (step, hvd.rank()) == (1, 1) else 1
        scaler.scale(loss_of(model, hvd.rank(), step) * poison).backward()
        optimizer.synchronize()
        scaler.unscale_(optimizer)
        with optimizer.skip_synchronize():
            scaler.step(optimizer)
        scaler.update()
        assert torch.equal(before, model[0].weight) == (step == 1)
    assert scaler.get_scale() == 512
    assert_identical_on_all_ranks(model.parameters())


def test_misuse_is_reported():
    model = network()
    optimizer = distributed(model)
    loss_of(model, 0, 0).backward()
    with raises(AssertionError, match="zero_grad"):
        optimizer.zero_grad()
    with raises(AssertionError, match="backward_passes_per_step"):
        loss_of(model, 0, 0).backward()
    with raises(AssertionError, match="added to while it was being reduced"):
        optimizer.synchronize()
    optimizer.zero_grad()
    loss_of(model, 0, 0).backward()
    model[0].bias.grad = torch.ones(32)
    with raises(AssertionError, match="0.bias was replaced"):
        optimizer.step()


def test_bad_arguments_are_value_errors():
    model = network()
    named, weight = list(model.named_parameters()), model[0].weight
    for pattern, keywords in [
        ("pairs", {"named_parameters": model.parameters()}),
        ("repeats", {"named_parameters": named + named}),
        ("lacks", {"named_parameters": named[1:]}),
        ("1 or more", {"backward_passes_per_step": 0}),
        ("op=Average", {"op": hvd.Sum, "gradient_predivide_factor": 2}),
        ("groups", {"groups": -1}),
        ("groups", {"groups": [[weight], [weight]]}),
        ("q44", {"compression": "q44"}),
        ("not been added", {"process_set": hvd.ProcessSet([0])}),
    ]:
        with raises(ValueError, match=pattern):
            hvd.DistributedOptimizer(sgd(model), **keywords)


def test_it_is_still_a_torch_optimizer():
    model = network()
    optimizer = distributed(model)
    assert isinstance(optimizer, torch.optim.SGD)
    scheduler, steps = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5), []
    optimizer.register_step_post_hook(lambda *_: steps.append(1))
    optimizer.load_state_dict(optimizer.state_dict())
    with warnings_given() as warned:
        train(model, optimizer, own_loss, steps=1)
        scheduler.step()
    assert (warned, steps, optimizer.param_groups[0]["lr"]) == ([], [1], 0.01)
    assert_identical_on_all_ranks(model.parameters())


def test_closures():
    def lbfgs(model):
        return torch.optim.LBFGS(model.parameters(), max_iter=4, line_search_fn="strong_wolfe")

    def step(model, optimizer, losses):
        def closure():
            optimizer.zero_grad()
            loss = next(losses(model, 0))
            loss.backward()
            return loss

        optimizer.step(closure)
        return list(model.parameters())

    for make in sgd, lbfgs:
        model, reference = network(), network()
        ours = step(model, distributed(model, make), own_loss)
        assert_close(ours, step(reference, make(reference), mean_loss), atol=1e-4, rtol=0)


def test_a_closure_without_a_backward_pass_reduces_nothing_again():
    weight = nn.Parameter(torch.zeros(1))
    optimizer = hvd.DistributedOptimizer(torch.optim.SGD([weight], 1), op=hvd.Sum)
    (loss := weight.sum()).backward()
    optimizer.step(lambda: loss)
    assert weight == -hvd.size()


def test_adasum_combines_the_steps():
    """Ranks move in orthogonal directions in one parameter, and alike in the other."""
    apart, alike = nn.Parameter(torch.ones(hvd.size())), nn.Parameter(torch.ones(2))
    optimizer = hvd.DistributedOptimizer(torch.optim.Adam([apart, alike], 0.25), op=hvd.Adasum)
    (apart[hvd.rank()] + alike.sum() * (hvd.rank() + 1)).backward()
    optimizer.step()
    assert_close(torch.cat([apart, alike]), torch.full((hvd.size() + 2,), 0.75))


def test_a_process_set_trains_without_the_others():
    with outer_ranks() as outer:
        ranks = outer.ranks if outer.included() else [hvd.rank()]

        def whole(model, step):
            yield sum(loss_of(model, rank, step) for rank in ranks) / len(ranks)

        model, reference = network(), network()
        ours = train(model, distributed(model, process_set=outer), own_loss)
        assert_close(ours, train(reference, sgd(reference), whole))


def test_ranks_join_when_their_data_ends():
    def whole(model, step):
        yield sum(loss_of(model, rank, step) for rank in range(step, hvd.size())) / hvd.size()

    model, reference = network(), network()
    train(model, distributed(model), own_loss, steps=hvd.rank() + 1)
    hvd.broadcast_parameters(model.state_dict(), hvd.join())
    assert_close(list(model.parameters()), train(reference, sgd(reference), whole, hvd.size()))


# ---- Making replicas alike ----------------------------------------------------------------------


def test_broadcast_parameters():
    def normed(rank):
        model = network(rank).append(nn.BatchNorm1d(1))
        model.register_parameter("tied", model[0].weight)
        for _ in range(rank):
            model(of_rank(rank, 4, 16))
        return model

    for listing in nn.Module.named_parameters, nn.Module.parameters:
        hvd.broadcast_parameters(listing(model := normed(hvd.rank())), root_rank=1)
        same(list(model.parameters()), list(normed(1).parameters()))
    hvd.broadcast_parameters((model := normed(hvd.rank())).state_dict(), root_rank=1)
    same(model.state_dict(), normed(1).state_dict())
    for bad in model, {"step": 3}:
        with raises(ValueError, match="tensor"):
            hvd.broadcast_parameters(bad, 0)


def test_broadcast_optimizer_state_after_one_rank_has_resumed():
    def resumed(rank):
        model = network()
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01 * (rank + 1))
        train(model, optimizer, mean_loss, steps=2 * (rank == 1))
        return optimizer

    plain = resumed(hvd.rank())
    optimizer = hvd.DistributedOptimizer(plain)
    hvd.broadcast_optimizer_state(optimizer, root_rank=1)
    ours, wanted = optimizer.state_dict(), resumed(1).state_dict()
    same(ours["state"], wanted["state"])
    assert ours["param_groups"] == wanted["param_groups"]
    assert optimizer.param_groups[0] is plain.param_groups[0]


def test_objects():
    own = {"rank": hvd.rank(), "text": "x" * 1000 * hvd.rank(), "tensor": mine(2)}
    copied = hvd.broadcast_object(own if hvd.rank() == 1 else None, root_rank=1, name="object")
    assert (copied["rank"], len(copied["text"])) == (1, 1000)
    gathered = hvd.allgather_object(own)
    same(torch.stack([each["tensor"] for each in gathered]), everyones(2))
