"""A hook's checkpoint, on another number of ranks."""

import functools
import tempfile
from pathlib import Path

import halved
import torch
import torch.distributed as dist
from halved.torch.frameworks import gather_state, resume, stem_of
from hook_support import hooked, through_a_file
from pytest import raises
from replicas import backward, gradients, loss, mean_gradient, started, train


def shared_folder():
    return Path(halved.torch.broadcast_object(tempfile.mkdtemp() if halved.rank() == 0 else None))


def on(ranks, codec="topk:0.05"):
    group = dist.new_group(ranks)
    return hooked(codec, ddp={"process_group": group}) if halved.rank() in ranks else (None, None)


def flushed(saved, folder, ranks):
    """What is still owed to the model, which an exact step with no gradient brings out."""
    model, hook = on(ranks, "none")
    owed = None
    if hook:
        hook.load_state_dict(saved) if saved else hook.load(folder)
        assert hook.step == 3
        (0 * loss(model, 0)).backward()
        owed = gradients(model)
    return halved.torch.broadcast_object(owed)


@started("gloo")
def test_nothing_is_lost_on_fewer_or_more_ranks():
    everyone, folder = list(range(halved.size())), shared_folder()
    fewer = everyone[:-1]
    # The second save also finds the files of a larger job in its folder.
    for before, after in (everyone, fewer), (fewer, everyone):
        model, hook = on(before)
        sent = saved = None
        if hook:
            sent = sum(backward(model, step) for step in range(3))
            saved = through_a_file(hook.state_dict(all_ranks=True))
            hook.save(folder)
        sent, saved = halved.torch.broadcast_object((sent, saved))
        dist.barrier()
        wanted = sum(mean_gradient(step, before) for step in range(3))
        assert len(before) == 1 or (sent - wanted).norm() > 0.1 * wanted.norm()
        for source in saved, None:
            assert (sent + flushed(source, folder, after) - wanted).norm() < 1e-6 * wanted.norm()


@started()
def test_a_folder_gives_the_same_bits_or_says_what_is_wrong():
    folder = shared_folder()
    model, hook = hooked("q2", name="same")
    assert not hook.load(folder) and not hook.load(folder / "absent")
    train(model, range(2))
    hook.save(folder)
    weights = through_a_file(model.state_dict())
    wanted = train(model, range(2, 4))
    hook.save(later := folder / "later")
    dist.barrier()

    model, hook = hooked("q2", name="same")
    model.load_state_dict(weights)
    assert hook.load(folder)
    name = "halved-model-rank1.pt"
    for spoil, error, message in [
        (lambda: (later / name).replace(folder / name), halved.FileError, "cut short"),
        (lambda: (folder / name).write_bytes(b"PK"), halved.FileError, "does not load"),
        (lambda: (folder / name).unlink(), halved.MismatchError, r"ranks \[0"),
    ]:
        dist.barrier()
        if halved.rank() == 0:
            spoil()
        dist.barrier()
        with raises(error, match=message):
            hook.load(folder)
    assert torch.equal(train(model, range(2, 4)), wanted)


@started("gloo")
def test_a_frameworks_checkpoint_keeps_each_subgroups_state_apart():
    groups = [dist.new_group(ranks) for ranks in ([0], list(range(1, halved.size())))]
    model, hook = hooked(ddp={"process_group": groups[halved.rank() > 0]})
    backward(model, 0)
    gathered = halved.torch.broadcast_object(gather_state(hook))
    assert sorted(len(each["codecs"]) for each in gathered.values()) == [1, halved.size() - 1]
    ((rank, mine),) = hook.state_dict()["codecs"].items()
    torch.testing.assert_close(gathered[stem_of(hook)]["codecs"][rank], mine)


@started()
def test_a_framework_goes_on_from_a_checkpoint_that_one_rank_made():
    folder, (model, hook) = shared_folder(), hooked()
    backward(model, 0)
    if halved.rank() == 0:
        hook.save(folder)
    dist.barrier()
    model, hook = hooked()
    resume(functools.partial(hook.load, folder))
    assert hook.step == 1 and not hook.state_dict()["needed"]
