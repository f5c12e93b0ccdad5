"""The collectives on NumPy arrays."""

import json
import tempfile
from pathlib import Path

import halved
import numpy as np
from pytest import raises


def everyones(make):
    return [make(rank) for rank in range(halved.size())]


def noise(rank, count=20_000):
    return np.random.default_rng(rank).standard_normal(count, np.float32)


def is_the_same_everywhere(array):
    return len({row.tobytes() for row in halved.allgather(array[None])}) == 1


def test_every_type_and_op():
    references = {"sum": np.sum, "min": np.min, "max": np.max, halved.Op.PRODUCT: np.prod}
    for code in "efdbhilBHIL?":
        inputs = np.array(everyones(lambda rank: (np.arange(12) + rank) % 4)).astype(code)
        for op, reference in references.items():
            result = halved.allreduce(inputs[halved.rank()], op)
            assert result.dtype == code
            assert np.array_equal(result, reference(inputs, axis=0).astype(code)), (code, op)


def test_average_with_scales():
    mine = np.full(5, halved.rank() + 1.0)
    result = halved.allreduce(mine, "average", prescale=4, postscale=0.5)
    assert np.allclose(result, halved.size() + 1)
    assert np.all(mine == halved.rank() + 1)


def test_a_scale_of_zero_multiplies_by_zero():
    assert not halved.allreduce(np.ones(5), prescale=0).any()
    assert not halved.allreduce(np.ones(5), postscale=0).any()


def test_complex_scalar_and_empty():
    size = halved.size()
    assert np.array_equal(halved.allreduce(np.array([1 + 2j, 3j])), [size + 2j * size, 3j * size])
    scalar = halved.allreduce(np.array(2))
    assert scalar.shape == () and scalar == 2 * size
    assert halved.allreduce(np.empty((0, 3))).shape == (0, 3)
    with raises(halved.ArgumentError, match="complex128 has no max"):
        halved.allreduce(np.array([1j]), "max")


def test_layouts_may_differ_between_ranks():
    values = np.arange(12.0).reshape(3, 4)
    mine = [values, np.asfortranarray(values), values.astype(">f8")][halved.rank() % 3]
    assert np.array_equal(halved.allreduce(mine), values * halved.size())


def test_in_place_through_a_view():
    whole = np.ones((4, 6))
    view = whole[:, ::2]
    assert halved.allreduce(view, out=view) is view
    assert np.all(whole[:, ::2] == halved.size()) and np.all(whole[:, 1::2] == 1)


def test_a_codec_is_close_and_the_same_everywhere():
    exact = np.sum(everyones(noise), axis=0)
    coded = halved.allreduce(noise(halved.rank()), codec="q4", name="coded")
    assert 1e-4 < np.sum((coded - exact) ** 2) / np.sum(exact**2) < 0.05
    assert is_the_same_everywhere(coded)
    report = halved.stats_of("coded")
    assert (report.codec, report.calls, report.raw_bytes) == ("q4", 1, coded.nbytes)
    assert report.wire_bytes < coded.nbytes / 4


def test_broadcast_allgather_reducescatter_alltoall():
    rank, size = halved.rank(), halved.size()
    assert np.array_equal(halved.broadcast(noise(rank), size - 1), noise(size - 1))

    parts = everyones(lambda r: np.full((r, 2), r))
    handle = halved.allgather_async(parts[rank])
    assert np.array_equal(handle.wait(), np.concatenate(parts))
    assert handle.rows == list(range(size))
    assert halved.allgather(np.empty((0, 2))).shape == (0, 2)

    rows = np.arange(14).reshape(7, 2)
    assert np.array_equal(halved.reducescatter(rows), np.array_split(rows * size, size)[rank])

    splits = [to + 1 for to in range(size)]
    arrived = halved.alltoall(np.full(sum(splits), rank), splits)
    assert np.array_equal(arrived, np.repeat(np.arange(size), rank + 1))


def test_bad_arguments_are_refused_and_change_nothing():
    x = np.ones(4)
    frozen = np.broadcast_to(x, 4)
    for kind, pattern, attempt in [
        (TypeError, "NumPy array, not list", lambda: halved.allreduce([1.0])),
        (TypeError, "no type object", lambda: halved.allreduce(np.array([None]))),
        (TypeError, "kodec", lambda: halved.allreduce(x, kodec="q4")),
        (ValueError, "'mean' is not one of", lambda: halved.allreduce(x, "mean")),
        (ValueError, "q44", lambda: halved.allreduce(x, codec="q44")),
        (ValueError, "NUL", lambda: halved.allreduce(x, name="a\0b")),
        (ValueError, "32 bits", lambda: halved.broadcast(x, 1 << 32)),
        (ValueError, "root", lambda: halved.broadcast(x, halved.size())),
        (ValueError, "cannot be written", lambda: halved.allreduce(x, out=frozen)),
        (ValueError, "shape", lambda: halved.allreduce(x, out=np.ones(3))),
        (ValueError, "float32", lambda: halved.allreduce(x, out=np.ones(4, "f"))),
        (ValueError, "overlap", lambda: halved.allreduce(x[1:], out=x[:-1])),
        (ValueError, "splits", lambda: halved.alltoall(x, [4])),
        (ValueError, "rows", lambda: halved.allgather(x, out=np.ones(100))),
        (halved.Error, None, lambda: halved.allgather(x, out=np.ones(5))),
        (halved.Error, "process set", lambda: halved.allreduce(x, process_set=99)),
    ]:
        with raises(kind, match=pattern):
            attempt()
    assert np.all(halved.allreduce(x) == halved.size())


def test_an_argument_that_python_refuses_on_one_rank_fails_on_all():
    x, is_odd = np.ones(halved.size()), halved.rank() == 1
    for kind, attempt in [
        (TypeError, lambda name: halved.allreduce(list(x) if is_odd else x, name=name)),
        (TypeError, lambda name: halved.allgather(x.astype(str if is_odd else float), name=name)),
        (ValueError, lambda name: halved.broadcast(x, out=x[is_odd:], name=name)),
        (ValueError, lambda name: halved.reducescatter(x, "add" if is_odd else "sum", name=name)),
        (ValueError, lambda name: halved.alltoall(x, [-1] if is_odd else None, name=name)),
    ]:
        for name in None, "refused":
            with (
                raises(kind)
                if is_odd
                else raises(halved.ArgumentError, match="^rank 1 refused its")
            ):
                attempt(name)
            assert np.all(halved.allreduce(2 * x, name=name) == 2 * halved.size())


def test_the_layout_in_memory_does_not_change_a_coded_result():
    def coded(values):
        halved.state.drop("layout")
        return halved.allreduce(values, out=values, codec="powersgd:1", name="layout")

    draw = np.random.default_rng(halved.rank()).standard_normal
    values = draw((40, 30), np.float32)
    wanted = coded(values.copy())
    assert halved.stats_of("layout").codec == "powersgd:1"
    for arranged in np.asfortranarray(values), np.repeat(values, 2, 1)[:, ::2]:
        assert np.array_equal(coded(arranged), wanted)


def test_a_mismatch_raises_on_all_ranks():
    with raises(halved.MismatchError, match="shape"):
        halved.allreduce(np.ones((2, 3) if halved.rank() else (3, 2)))


def test_names_match_in_any_order():
    order = np.random.default_rng(halved.rank()).permutation(20)
    with halved.group():
        handles = {i: halved.allreduce_async(np.full(9, i), name=f"n{i}") for i in order}
    with raises(halved.Error, match="n3"):
        halved.allreduce_async(np.ones(9), name="n3")
    for i, handle in handles.items():
        assert np.all(handle.wait() == i * halved.size())
        assert handle.done() and handle.wait() is handle.wait()


def test_process_sets_and_meshes():
    last = halved.size() - 1
    ends = halved.add_process_set([0, last])
    assert halved.size(ends) == 2
    assert halved.in_process_set(ends) == (halved.rank() in (0, last))
    if halved.in_process_set(ends):
        assert halved.allreduce(np.array(halved.rank()), process_set=ends) == last
    halved.remove_process_set(ends)
    place = halved.mesh(1, halved.size())
    assert (halved.size(place.row_set), halved.size(place.column_set)) == (halved.size(), 1)
    place.free()


def test_join():
    for step in range(halved.rank()):
        assert halved.allreduce(np.array(1.0), name="uneven") == halved.size() - 1 - step
    assert halved.join() == halved.size() - 1


def test_the_timeline_names_calls():
    with tempfile.TemporaryDirectory() as folder:
        halved.start_timeline(Path(folder, "%r.json"))
        halved.allreduce(np.ones(3), name="traced")
        halved.stop_timeline()
        trace = json.loads(Path(folder, f"{halved.rank()}.json").read_text())
    assert "traced" in str(trace)
