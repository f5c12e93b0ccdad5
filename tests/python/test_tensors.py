"""The collectives on tensors, under the backend, the hook and Horovod's interface."""

from unittest import mock

import halved
import torch
from halved.torch.tensors import tensors
from pytest import raises


def test_gathers_uneven_rows():
    rank, size = halved.rank(), halved.size()
    wanted = torch.cat([torch.full((r, 2), r) for r in range(size)])
    assert torch.equal(tensors.allgather(torch.full((rank, 2), rank)), wanted)


def test_views_count_by_their_values():
    base = torch.complex(torch.arange(12.0), torch.ones(12)).view(3, 4)
    for view in (base.t(), base[1:], base.conj(), base.conj().imag, base[0].expand(2, 4)):
        assert torch.equal(tensors.allreduce(view), view * halved.size())


def test_other_things_are_refused():
    for pattern, thing in [
        ("not list", [1.0]),
        ("on meta", torch.ones(2, device="meta")),
        ("sparse_coo", torch.ones(2).to_sparse()),
        ("no type float8", torch.ones(2).to(torch.float8_e5m2)),
    ]:
        with raises(TypeError, match=pattern):
            tensors.allreduce(thing)


def test_an_allocation_that_is_cut_short_fails_the_call():
    with (
        mock.patch.object(tensors, "_empty", side_effect=KeyboardInterrupt),
        mock.patch("sys.unraisablehook"),
        raises(halved.Error, match="allocator returned NULL"),
    ):
        tensors.allgather(torch.ones(3))
