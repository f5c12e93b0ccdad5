"""DistributedOptimizer behaves as the plain optimiser does, under what PyTorch and scripts do to one."""

import copy
import io
import pickle

import halved.torch as hvd
import torch
from horovod_support import (
    assert_identical_on_all_ranks,
    distributed,
    loss_of,
    mean_loss,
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
from scalers import scaler_subclasses
from torch import nn
from torch.optim.lr_scheduler import ExponentialLR
from torch.testing import assert_close

STATEFUL = "topk:0.1"


def adamw(model):
    return torch.optim.AdamW(model.parameters(), lr=0.01, eps=1e-4)


def as_plain(script):
    """`script(wrap, losses)` gives its tensors, which must be those of one process on all batches."""
    with warnings_given() as warned:
        ours = script(hvd.DistributedOptimizer, own_loss)
    assert not warned, warned
    assert_close(ours, script(lambda plain: plain, mean_loss))
    assert_identical_on_all_ranks(ours)


def through_a_file(saved):
    torch.save(saved, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


# ---- What holds the optimiser -------------------------------------------------------------------


def test_schedulers_made_before_and_after_outlast_a_load():
    def script(wrap, losses):
        model = network()
        plain = sgd(model[0])
        before = ExponentialLR(plain, 0.5)
        optimizer = wrap(plain)
        after = ExponentialLR(optimizer, 0.8)
        if losses is mean_loss or hvd.rank() == 0:
            optimizer.load_state_dict(optimizer.state_dict())
        if losses is own_loss:
            hvd.broadcast_optimizer_state(optimizer, 0)
        for step in range(3):
            train(model, optimizer, losses, steps=1)
            before.step(), after.step()
            (plain, optimizer)[step % 2].load_state_dict(optimizer.state_dict())
        plain.add_param_group({"params": model[2].parameters(), "lr": 0.01})
        assert abs(optimizer.param_groups[0]["lr"] - 0.02 * 0.4**3) < 1e-12
        return train(model, optimizer, losses)

    as_plain(script)


def test_hooks_and_arguments_are_the_plain_ones():
    class Stride(torch.optim.SGD):
        def step(self, *, times):
            for _ in range(times):
                super().step()

    def script(wrap, losses):
        model, seen = network(), []
        plain = Stride(model.parameters(), 0.01)
        plain.register_step_pre_hook(lambda _, *given: seen.append((given[0][1:], given[1])))
        optimizer = wrap(plain)
        plain.register_state_dict_post_hook(lambda _, saved: saved | {"note": 1})
        optimizer.register_load_state_dict_pre_hook(lambda _, saved: seen.append(sorted(saved)))
        optimizer.load_state_dict(optimizer.state_dict())
        next(losses(model, 0)).backward()
        optimizer.step(times=2)
        assert seen[:2] == [["note", "param_groups", "state"], ((), {"times": 2})]
        return [*model.parameters(), torch.tensor([len(seen)], dtype=torch.float32)]

    as_plain(script)


def test_a_hook_sees_adasums_combined_step():
    weight, seen = nn.Parameter(torch.zeros(hvd.size())), []
    optimizer = hvd.DistributedOptimizer(torch.optim.SGD([weight], 1), op=hvd.Adasum)
    optimizer.register_step_post_hook(lambda *_: seen.append(weight.detach().clone()))
    weight[hvd.rank()].backward()
    optimizer.step()
    same(seen, [-torch.ones(hvd.size())])


def test_copies_train_as_the_original_would():
    for duplicate in copy.deepcopy, lambda things: pickle.loads(pickle.dumps(things)):

        def script(wrap, losses, duplicate=duplicate):
            model = network()
            scheduler = ExponentialLR(plain := sgd(model), 0.5)
            things = model, wrap(plain), scheduler
            train(model, things[1], losses)
            scheduler.step()
            if hvd.rank() == 0:  # which must not change the names of anything that follows
                duplicate(things)
            twin, optimizer, scheduler = duplicate(things)
            assert isinstance(optimizer, torch.optim.SGD)
            optimizer.load_state_dict(optimizer.state_dict())
            scheduler.step()
            return train(twin, optimizer, losses) + train(model, things[1], losses)

        as_plain(script)


def test_a_copy_keeps_its_settings_and_its_codec_state():
    with outer_ranks() as outer:
        for ranks in hvd.global_process_set, outer:
            model = network()
            optimizer = distributed(model, compression=STATEFUL, op=hvd.Sum, process_set=ranks)
            train(model, optimizer, own_loss)
            twin, copied = copy.deepcopy((model, optimizer))
            assert copied.process_set is ranks
            same(train(twin, copied, own_loss), train(model, optimizer, own_loss))


# ---- Gradients that are missing -----------------------------------------------------------------


def test_a_layer_that_is_frozen_or_unused_stays_as_it_is():
    def script(wrap, losses):
        model = network()
        optimizer = wrap(adamw(model))
        train(model, optimizer, losses)
        before = copy.deepcopy(list(model[0].requires_grad_(False).parameters()))
        train(model, optimizer, losses)
        model.requires_grad_(True)
        train(model, optimizer, lambda *_: [model[2].bias.square().sum()])
        same(list(model[0].parameters()), before)
        return train(model, optimizer, losses)

    as_plain(script)


def test_a_sparse_embedding_that_a_rank_has_never_used():
    for dense in False, True:
        model = nn.Embedding.from_pretrained(torch.ones(4, 2), freeze=False, sparse=True)
        optimizer = distributed(model, sparse_as_dense=dense)
        if hvd.rank() == 1:
            model(torch.tensor([2])).sum().backward()
        optimizer.step()
        assert model.weight.grad.is_sparse
        wanted = torch.zeros(4, 2).index_fill(0, torch.tensor(2), 1 / hvd.size())
        assert_close(model.weight.grad.to_dense(), wanted)


# ---- Touching gradients ahead of the step -------------------------------------------------------


def test_clipping_needs_no_synchronize():
    def script(wrap, losses):
        model, norms = network(), []
        optimizer = wrap(sgd(model))
        for step in range(4):
            optimizer.zero_grad()
            next(losses(model, step)).backward()
            norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.1, foreach=bool(step % 2)))
            if step != 2:
                optimizer.step()
        return [*model.parameters(), *(norm[None] for norm in norms)]

    as_plain(script)


def test_one_rank_may_look_at_a_gradient():
    model, reference = network(), network()
    optimizer = distributed(model, op=hvd.Sum)
    next(own_loss(model, 0)).backward()
    (hvd.size() * next(mean_loss(reference, 0))).backward()
    if hvd.rank() == 0:
        assert_close(model[0].weight.grad, reference[0].weight.grad)
    hvd.barrier()
    optimizer.step()  # which must not sum them again
    assert_close(model[0].weight.grad, reference[0].weight.grad)


def test_clipping_while_a_rank_lacks_a_gradient_is_an_error():
    model = network()
    optimizer = distributed(model)
    (model[0].bias.sum() if hvd.rank() == 0 else loss_of(model, 0, 0)).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    with raises(AssertionError, match="synchronize.. before clipping"):
        optimizer.step()


# ---- GradScaler ---------------------------------------------------------------------------------


def train_scaled(model, optimizer, scaler, steps, overflows=()):
    for step in steps:
        model.zero_grad()
        poison = torch.inf if step in overflows and hvd.rank() == 1 else 0
        scaler.scale(loss_of(model, hvd.rank(), step) + model[2].bias[0] * poison).backward()
        scaler.step(optimizer)
        scaler.update()
    return list(model.parameters())


def growing_scaler(scale=1024):
    return torch.amp.GradScaler("cpu", scale, growth_interval=2)


def test_a_scaler_changes_nothing_and_a_skipped_step_leaves_no_trace():
    def fused(model):
        return torch.optim.SGD(model.parameters(), 0.02, fused=True)

    for make, codec in (sgd, "none"), (fused, STATEFUL), (sgd, "onebit,momentum=0.5"):
        model, reference, scaler = network(), network(), growing_scaler()
        optimizer = distributed(model, make, compression=codec)
        ours = train_scaled(model, optimizer, scaler, range(8), overflows=(0, 4))
        assert scaler.get_scale() == 1024
        unscaled = torch.amp.GradScaler("cpu", enabled=False)
        optimizer = distributed(reference, make, compression=codec)
        same(ours, train_scaled(reference, optimizer, unscaled, (1, 2, 3, 5, 6, 7)))


def test_a_scaler_of_a_subclass_is_followed_too():
    results = []
    for kind in torch.amp.GradScaler, *scaler_subclasses():
        model = network()
        optimizer = distributed(model, compression=STATEFUL, op=hvd.Sum)
        scaler = kind("cpu", 1024, growth_interval=2)
        results.append(train_scaled(model, optimizer, scaler, range(6), overflows=[3]))
    same(results[1:], results[:-1])


def test_an_overflow_after_a_rank_has_joined_leaves_the_ranks_in_step():
    model, scaler = network(), growing_scaler()
    optimizer = distributed(model, compression="q2")
    train_scaled(model, optimizer, scaler, range(4 if hvd.rank() == 1 else 1), overflows=[2])
    hvd.join()
    hvd.broadcast_parameters(model.state_dict(), 1)
    hvd.broadcast_optimizer_state(optimizer, 1)
    scaler.load_state_dict(hvd.broadcast_object(scaler.state_dict(), 1))
    assert_identical_on_all_ranks(train_scaled(model, optimizer, scaler, range(2)))
    assert loss_of(model, 0, 99) < loss_of(network(), 0, 99)


def test_adasum_skips_an_overflow_on_all_ranks():
    model, scaler = network(), growing_scaler()
    optimizer = distributed(model, op=hvd.Adasum)
    same(train_scaled(model, optimizer, scaler, [0], overflows=[0]), list(network().parameters()))
    assert scaler.get_scale() == 512


# ---- Checkpoints and layouts --------------------------------------------------------------------


def test_a_state_dict_resumes_the_codec_too():
    model = network()
    optimizer = distributed(model, compression=STATEFUL)
    train_scaled(model, optimizer, scaler := growing_scaler(), range(4))
    weights, own = through_a_file([model.state_dict(), optimizer.state_dict()])
    everyones = through_a_file(optimizer.state_dict(all_ranks=True))
    first_ranks = hvd.broadcast_object(own)
    wanted = train_scaled(model, optimizer, scaler, range(4, 7))

    def resumed(saved, broadcasts):
        model = network()
        model.load_state_dict(weights)
        optimizer = distributed(model, compression=STATEFUL)
        if saved:
            optimizer.load_state_dict(copy.deepcopy(saved))
        if broadcasts:
            hvd.broadcast_optimizer_state(optimizer, 0)
        with warnings_given() as warned:
            ours = train_scaled(model, optimizer, growing_scaler(32), range(4, 7))
        assert_identical_on_all_ranks(ours)
        return all(map(torch.equal, ours, wanted)), "all_ranks=True" in str(warned)

    is_first = hvd.rank() == 0
    assert resumed(own, False) == resumed(own, True) == (True, False)
    assert resumed(everyones, False) == resumed(is_first and everyones, True) == (True, False)
    assert resumed(first_ranks, False) == (False, True)
    assert resumed(is_first and own, True) == (False, is_first)


def test_the_layout_in_memory_changes_no_result():
    def result(arrange):
        weight = nn.Parameter(arrange(torch.zeros(16, 8, 3, 5)))
        plain = torch.optim.SGD([weight], 1)
        optimizer = hvd.DistributedOptimizer(plain, compression="powersgd:1")
        rows, columns = of_rank(hvd.rank(), 16, 1, 1, 1), of_rank(0, 8, 3, 5)
        weight.backward(rows * columns)
        optimizer.step()
        assert weight.grad.stride() == weight.stride()
        return weight.grad

    rows = sum(of_rank(rank, 16, 1, 1, 1) for rank in range(hvd.size())) / hvd.size()
    for arrange in (
        lambda x: x.to(memory_format=torch.channels_last),
        lambda x: x.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0),
    ):
        assert_close(result(arrange), rows * of_rank(0, 8, 3, 5), rtol=1e-3, atol=0)
