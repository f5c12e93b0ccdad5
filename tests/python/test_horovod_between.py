"""What scripts do between backward and step: they look at gradients, change them, or skip the step."""

import copy
import itertools

import halved.torch as hvd
import torch
from horovod_support import (
    assert_identical_on_all_ranks,
    distributed,
    loss_of,
    mean_loss,
    network,
    own_loss,
    same,
    sgd,
    train,
    warnings_given,
)
from pytest import raises
from torch import nn
from torch.testing import assert_close

STATEFUL = "topk:0.1"


def gradients(model):
    return [each.grad for each in model.parameters() if each.grad is not None]


# ---- Skipping a step ----------------------------------------------------------------------------


def assign(model, loss):
    for each, gradient in zip(
        model.parameters(), torch.autograd.grad(loss, model.parameters()), strict=True
    ):
        each.grad = gradient


def overwrite(model, loss):
    """Through `.data`, which leaves no trace on the tensor."""
    for each, gradient in zip(
        model.parameters(), torch.autograd.grad(loss, model.parameters()), strict=True
    ):
        each.grad = torch.zeros_like(each) if each.grad is None else each.grad
        each.grad.data.copy_(gradient)


def without_step_1(factor=1):
    model = network()
    train(model, optimizer := sgd(model), lambda *_: [factor * next(mean_loss(model, 0))], 1)
    return train(model, optimizer, lambda _, step: [factor * next(mean_loss(model, step + 2))], 2)


def test_the_step_after_a_skipped_one_reduces_gradients_that_no_hook_saw():
    for put, op in itertools.product((assign, overwrite), (hvd.Average, hvd.Sum)):
        model = network()
        optimizer = distributed(model, op=op)
        with warnings_given():
            for step in range(4):
                put(model, loss_of(model, hvd.rank(), step))
                optimizer.synchronize() if step == 1 else optimizer.step()
        assert_close(list(model.parameters()), without_step_1(hvd.size() if op == hvd.Sum else 1))


def test_so_does_a_step_whose_closure_puts_them_there():
    model = network()
    optimizer = distributed(model)
    for step in range(4):

        def closure(step=step):
            assign(model, loss_of(model, hvd.rank(), step))

        (closure(), optimizer.synchronize()) if step == 1 else optimizer.step(closure)
    assert_close(list(model.parameters()), without_step_1())


def test_so_does_a_scaler_whoever_skipped_the_step():
    for put, skipper in itertools.product(
        (assign, overwrite), ("scaler", "unscale", "synchronize")
    ):
        model, scaler = network(), torch.amp.GradScaler("cpu", 1024)
        optimizer = distributed(model, op=hvd.Sum)
        with warnings_given():
            # The overflow, on one rank, comes right after the step that the script has skipped.
            for step in 0, "dropped", "overflows", 2, 3:
                if step == "dropped" and skipper == "scaler":
                    continue
                poison = torch.inf if (step, hvd.rank()) == ("overflows", 1) else 1
                loss = loss_of(model, hvd.rank(), 1 if isinstance(step, str) else step)
                put(model, scaler.scale(loss * poison))
                if step == "dropped" and skipper == "synchronize":
                    optimizer.synchronize()
                    continue
                scaler.unscale_(optimizer)
                if step != "dropped":
                    scaler.step(optimizer)
                scaler.update()
        assert scaler.get_scale() == 512
        assert_close(list(model.parameters()), without_step_1(hvd.size()))


def test_what_one_rank_does_after_synchronize_is_reduced():
    model = network()
    optimizer = distributed(model)
    loss_of(model, hvd.rank(), 0).backward()
    optimizer.synchronize()
    model[2].bias.grad.data.fill_(hvd.rank())
    with warnings_given() as warned:
        optimizer.step()
    assert "skip_synchronize" in warned[0]
    assert_close(model[2].bias.grad, torch.tensor([(hvd.size() - 1) / 2]))


def test_a_second_reduction_of_unscaled_gradients_has_residuals_in_their_units():
    results = []
    for scaler in torch.amp.GradScaler("cpu", 1024), torch.amp.GradScaler("cpu", enabled=False):
        model = network()
        optimizer = distributed(model, compression=STATEFUL)
        with warnings_given():
            for step in range(3):
                model.zero_grad()
                scaler.scale(loss_of(model, hvd.rank(), step)).backward()
                optimizer.synchronize()
                scaler.step(optimizer)
                scaler.update()
        results.append(list(model.parameters()))
    same(*results)


# ---- Looking at gradients -----------------------------------------------------------------------


def heads():
    torch.manual_seed(0)
    return nn.ModuleList(nn.Linear(16, 1) for _ in range(3))


def test_looking_changes_nothing_whichever_heads_the_ranks_use():
    """A rank's passes are lists of heads. The ranks meet between looking and stepping."""
    for first_rank, others in [
        ([[0]], [[0]]),
        ([[0], [1]], [[0], [1]]),
        ([[0], [1]], [[1], [0]]),
        ([[0, 1]], [[0]]),
        ([[0, 1]], [[0, 2]]),
        ([[0, 1]], [[0], [1]]),
    ]:
        for lookers, set_to_none in itertools.product(([0], range(hvd.size())), (True, False)):
            model, reference = heads(), heads()
            optimizer, plain = distributed(model), sgd(reference)
            for step in range(2):
                optimizer.zero_grad(set_to_none), plain.zero_grad(set_to_none)
                for used in others if hvd.rank() else first_rank:
                    sum(loss_of(model[at], hvd.rank(), step) for at in used).backward()
                    if hvd.rank() in lookers:
                        for gradient in gradients(model):
                            gradient.data.norm()
                hvd.barrier()
                for rank in range(hvd.size()):
                    for at in itertools.chain(*(others if rank else first_rank)):
                        (loss_of(reference[at], rank, step) / hvd.size()).backward()
                optimizer.step(), plain.step()
            assert_close(list(model.parameters()), list(reference.parameters()))


def test_ranks_may_look_after_different_numbers_of_passes():
    for passes_of_others in 0, 1:
        model = heads()
        optimizer = distributed(model, op=hvd.Sum)
        for head in model[: passes_of_others if hvd.rank() else 3]:
            head.bias.sum().backward()
            head.bias.grad.norm()
        optimizer.step()
        wanted = [1 + passes_of_others * (hvd.size() - 1), 1, 1]
        assert [head.bias.grad.item() for head in model] == wanted


def test_a_shape_waits_for_no_other_rank():
    model = heads()
    optimizer = distributed(model)
    if hvd.rank() == 0:
        loss_of(model[0], 0, 0).backward()
        it = model[0].weight.grad
        assert (it.shape, it.dtype, it.numel(), it.is_sparse) == ((1, 16), torch.float32, 16, False)
    hvd.barrier()
    optimizer.step()
    assert_identical_on_all_ranks(model.parameters())


def test_a_hook_may_look_during_the_pass():
    model, seen = heads(), []
    optimizer = distributed(model, op=hvd.Sum)
    for head in model:
        head.bias.register_post_accumulate_grad_hook(lambda bias: seen.append(bias.grad.item()))
    (model[0].bias + model[1 + hvd.rank() % 2].bias).sum().backward()
    hvd.barrier()
    optimizer.step()
    assert sorted(seen) == [1, hvd.size()]
    assert sum(head.bias.grad for head in model) == 2 * hvd.size()


def test_the_first_step_after_a_load_may_look_or_clip():
    def look(model):
        if hvd.rank() == 0:
            model[0].weight.grad.norm()
        hvd.barrier()

    def clip(model):
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)

    def run(model, optimizer, between):
        for step in range(2):
            model.zero_grad()
            loss_of(model, hvd.rank(), step).backward()
            between(model)
            optimizer.step()
        return list(model.parameters())

    for between in look, clip:
        model = network()
        run(model, optimizer := distributed(model, compression=STATEFUL), between)
        weights, saved = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
        wanted = run(model, optimizer, between)
        for all_load in True, False:
            (model := network()).load_state_dict(weights)
            optimizer = distributed(model, compression=STATEFUL)
            if all_load or hvd.rank() == 0:
                optimizer.load_state_dict(copy.deepcopy(saved))
            if not all_load:
                hvd.broadcast_optimizer_state(optimizer, 0)
            with warnings_given():
                assert_identical_on_all_ranks(ours := run(model, optimizer, between))
            assert all(map(torch.equal, ours, wanted)) == all_load


def test_one_rank_may_save_between_backward_and_step():
    model, twin = network(), network()
    wanted = train(twin, distributed(twin, compression=STATEFUL), own_loss, 2)
    optimizer = distributed(model, compression=STATEFUL)
    for step in range(2):
        optimizer.zero_grad()
        loss_of(model, hvd.rank(), step).backward()
        assert hvd.rank() or "halved" in optimizer.state_dict()
        hvd.barrier()
        optimizer.step()
    same(list(model.parameters()), wanted)


# ---- Changing gradients -------------------------------------------------------------------------


def test_a_change_while_only_some_are_reduced_is_an_error_on_all_ranks():
    def through_data(each, factor):
        each.grad.data.mul_(factor)

    def by_setting_data(each, factor):
        each.grad.data = each.grad.data * factor

    def by_replacing(each, factor):
        each.grad = each.grad * factor

    for change, is_held_back in itertools.product(
        (through_data, by_setting_data, by_replacing), (True, False)
    ):
        model = heads()
        optimizer = distributed(model, groups=[list(model[1:].parameters())] * is_held_back)
        used = [0, 1] if is_held_back or hvd.rank() else [0]
        sum(loss_of(model[at], hvd.rank(), 0) for at in used).backward()
        norm = sum(gradient.norm() for gradient in gradients(model))
        for each in model[0].parameters():
            change(each, 1 / norm)
        with raises(AssertionError, match="synchronize.. before clipping"):
            optimizer.step()


def test_a_gradient_is_dropped_only_if_all_ranks_drop_it():
    model = network()
    optimizer = distributed(model)
    loss_of(model, hvd.rank(), 0).backward()
    model[0].weight.grad = None
    if hvd.rank() == 0:
        model[0].bias.grad = None
    optimizer.step()
    same(model[0].weight, network()[0].weight)
    assert_identical_on_all_ranks(model.parameters())
