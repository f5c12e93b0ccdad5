"""Codec state, by name and as a whole."""

import tempfile
from pathlib import Path

import halved
import numpy as np
from halved import state
from pytest import raises
from test_arrays import noise


def step(name, **options):
    return halved.allreduce(noise(halved.rank()), codec="topk:0.1", name=name, **options).tobytes()


def test_one_name_is_restored_and_others_go_on():
    steps = [step("reference") for _ in range(4)]
    assert len(set(steps)) == 4
    step("kept"), step("other")
    saved = state.export("kept")
    step("kept"), step("other")
    state.restore(saved, "kept")
    state.restore(saved.tobytes(), "copy")
    assert [step("kept"), step("copy"), step("other")] == [steps[1], steps[1], steps[2]]
    state.restore(state.export("never used"), "kept")
    assert step("kept") == steps[0]
    state.drop()


def test_one_name_in_a_process_set():
    twin = halved.add_process_set(range(halved.size()))
    first = step("x", process_set=twin)
    saved = state.export("x", process_set=twin)
    second = step("x", process_set=twin)
    state.restore(saved, "x", process_set=twin)
    assert step("x", process_set=twin) == second != first
    with raises(halved.MismatchError):
        state.restore(saved, "x")
    with raises(halved.ArgumentError, match="no name"):
        state.export(process_set=twin)
    halved.remove_process_set(twin)


def test_all_ranks_exports_load_into_a_set_that_only_its_members_made():
    sent = np.frombuffer(step("x"), noise(0).dtype)
    exports = halved.allgather_async(state.export("x"))
    joined, first = exports.wait(), exports.rows[0]
    if halved.rank() > 0:
        rest = halved.job.add_private_set(range(1, halved.size()))
        for wrong, message in (joined[first:], "lacks state"), (np.tile(joined, 2), "twice"):
            with raises(halved.Error, match=message):
                state.restore(wrong, "x", process_set=rest, any_layout=True)
        state.restore(joined, "x", process_set=rest, any_layout=True)
        owed = halved.allreduce(0 * noise(0), codec="none", name="x", process_set=rest)
        total = sum(noise(rank) for rank in range(halved.size()))
        assert (
            np.allclose(sent + owed.ravel(), total.ravel(), atol=1e-5) and np.abs(owed).max() > 0.5
        )
        halved.remove_process_set(rest)
    state.drop()


def test_wrong_bytes_change_nothing():
    step("a"), step("b")
    saved = state.export("a")
    damaged = saved.copy()
    damaged[len(damaged) // 2] ^= 1
    handle = halved.allgather_async(saved)
    neighbours = np.split(handle.wait(), np.cumsum(handle.rows))[
        (halved.rank() + 1) % halved.size()
    ]
    for kind, pattern, data in [
        (halved.ArgumentError, "names, not of one", state.export()),
        (halved.FileError, "damaged", damaged),
        (halved.MismatchError, "another rank's", neighbours),
    ]:
        with raises(kind, match=pattern):
            state.restore(data, "a")
    assert np.array_equal(state.export("a"), saved)
    state.drop()


def test_only_a_name_in_flight_is_refused():
    saved = state.export("idle")
    if halved.rank() > 0:
        halved.barrier()
    handle = halved.allreduce_async(np.ones(1), name="busy")
    if halved.rank() == 0:
        state.restore(state.export("idle"), "idle")
        with raises(halved.StateError, match="in flight"):
            state.restore(saved, "busy")
        halved.barrier()
    handle.wait()


def test_file_export_and_mark_return_to_the_same_step():
    step("w")
    with tempfile.TemporaryDirectory() as mine:
        folder = halved.broadcast(np.frombuffer(mine.encode(), np.uint8)).tobytes().decode()
        state.save(Path(folder, "state"))
        exported = state.export()
        state.mark("w")
        following = step("w")
        for go_back in (
            lambda: state.rollback("w"),
            lambda: state.restore(exported),
            lambda: state.load(Path(folder, "state")),
        ):
            go_back()
            assert step("w") == following
        with raises(halved.FileError):
            state.load(Path(folder, "missing"))
    norm = halved.stats_of("w").residual_norm
    state.rescale(0.5, "w")
    assert 0 < norm == 2 * halved.stats_of("w").residual_norm
    state.drop()
