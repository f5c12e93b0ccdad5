"""The collectives, for any kind of array. NumPy and PyTorch each supply a few small methods."""

from __future__ import annotations

import abc
import contextlib
import ctypes
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from . import job
from .errors import ArgumentError
from .handle import Handle, Order
from .library import TYPES, Allocator, CRoom, Op, lib
from .options import Options, integer, op_code, pack, sizes
from .refusals import shared_refusal

if TYPE_CHECKING:
    from typing_extensions import Unpack

A = TypeVar("A")


class Memory(NamedTuple):
    """What the library needs to know of an array."""

    address: int
    shape: tuple[int, ...]
    type: str  # as in "float32"
    dense: bool  # whether its values lie at the address, in row-major order
    writable: bool = True
    stream: int | None = None

    def elements(self, op: int = Op.SUM) -> tuple[tuple[int, ...], int]:
        """Its shape and hvd_type in C, where a complex number is a pair of floats."""
        if self.type in TYPES:
            return self.shape, TYPES.index(self.type)
        part = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
        if self.type not in part:
            raise TypeError(f"Halved has no type {self.type}")
        if op not in (Op.SUM, Op.AVERAGE):
            raise ArgumentError(f"{self.type} has no {Op(op).name.lower()}")
        return (*(self.shape or (1,)), 2), TYPES.index(part[self.type])


class Collectives(abc.ABC, Generic[A]):
    """Each call gives a new array, or fills `out` and gives that. `out` may be the input.

    Dense arrays are never copied. A row is one step of the first dimension.
    """

    @abc.abstractmethod
    def _describe(self, array: A) -> Memory: ...

    @abc.abstractmethod
    def _empty(self, like: A, shape: tuple[int, ...]) -> A:
        """A dense array of the same type, in the same kind of memory."""

    @abc.abstractmethod
    def _copy(self, target: A, source: A) -> None: ...

    @abc.abstractmethod
    def _allocator(self, like: A) -> Callable[[tuple[int, ...]], A]:
        """`_empty`, for another thread to call later."""

    def _order(self, array: A) -> Order:
        """For a call on this array that is being made now."""
        return Order()

    # ---- Asynchronous ---------------------------------------------------------------------------

    def allreduce_async(
        self, array: A, op: Op | str = Op.SUM, *, out: A | None = None, **options: Unpack[Options]
    ) -> Handle[A]:
        """Combines all ranks' arrays, and gives every rank the same bytes."""
        with _shared_refusal(options):
            code = op_code(op)
            return self._fixed("allreduce_async", array, out, code, code, options)

    def broadcast_async(
        self, array: A, root: int = 0, *, out: A | None = None, **options: Unpack[Options]
    ) -> Handle[A]:
        """Gives every rank the root's array. The root is a rank of the process set."""
        with _shared_refusal(options):
            root = integer(root, "root")
            return self._fixed("broadcast_async", array, out, Op.SUM, root, options)

    def reducescatter_async(
        self, array: A, op: Op | str = Op.SUM, *, out: A | None = None, **options: Unpack[Options]
    ) -> Handle[A]:
        """Gives each rank its share of the combined rows; the first ranks get any left over."""
        with _shared_refusal(options):
            code = op_code(op)
            rank, size = _place(options)
            rows, *row = self._describe(array).shape or (1,)
            share = (rows // size + (rank < rows % size), *row)
            return self._fixed("reducescatter_async", array, out, code, code, options, share)

    def allgather_async(
        self, array: A, *, out: A | None = None, **options: Unpack[Options]
    ) -> Handle[A]:
        """Gives every rank all ranks' rows, in rank order. Their numbers may differ."""
        with _shared_refusal(options):
            return self._uneven("allgather_async", array, out, (), options)

    def alltoall_async(
        self,
        array: A,
        splits: Sequence[int] | None = None,
        *,
        out: A | None = None,
        **options: Unpack[Options],
    ) -> Handle[A]:
        """Sends splits[r] rows to rank r, or equally many to each, and gives those that arrive."""
        with _shared_refusal(options):
            size = _place(options)[1]
            if splits is not None and (len(splits) != size or min(splits) < 0):
                raise ArgumentError(f"splits must be {size} numbers of rows, not {list(splits)}")
            table = None if splits is None else sizes(splits)
            return self._uneven("alltoall_async", array, out, (table,), options)

    # ---- Blocking -------------------------------------------------------------------------------

    def allreduce(
        self, array: A, op: Op | str = Op.SUM, *, out: A | None = None, **options: Unpack[Options]
    ) -> A:
        """`allreduce_async`, waited for."""
        return self.allreduce_async(array, op, out=out, **options).wait()

    def broadcast(
        self, array: A, root: int = 0, *, out: A | None = None, **options: Unpack[Options]
    ) -> A:
        """`broadcast_async`, waited for."""
        return self.broadcast_async(array, root, out=out, **options).wait()

    def reducescatter(
        self, array: A, op: Op | str = Op.SUM, *, out: A | None = None, **options: Unpack[Options]
    ) -> A:
        """`reducescatter_async`, waited for."""
        return self.reducescatter_async(array, op, out=out, **options).wait()

    def allgather(self, array: A, *, out: A | None = None, **options: Unpack[Options]) -> A:
        """`allgather_async`, waited for."""
        return self.allgather_async(array, out=out, **options).wait()

    def alltoall(
        self,
        array: A,
        splits: Sequence[int] | None = None,
        *,
        out: A | None = None,
        **options: Unpack[Options],
    ) -> A:
        """`alltoall_async`, waited for."""
        return self.alltoall_async(array, splits, out=out, **options).wait()

    # ---- Buffers --------------------------------------------------------------------------------

    def _dense(self, array: A) -> tuple[A, Memory]:
        memory = self._describe(array)
        if memory.dense:
            return array, memory
        dense = self._empty(array, memory.shape)
        self._copy(dense, array)
        return dense, self._describe(dense)

    def _target(self, out: A, source: Memory, shape: tuple[int, ...] | None) -> tuple[A, Memory]:
        """Where the library writes what is meant for `out`."""
        memory = self._describe(out)
        if not memory.writable:
            raise ArgumentError("out cannot be written")
        if memory.type != source.type:
            raise ArgumentError(f"out holds {memory.type}, but the input {source.type}")
        if shape is not None and memory.shape != shape:
            raise ArgumentError(f"out has the shape {memory.shape}, but the result {shape}")
        if memory.dense:
            return out, memory
        dense = self._empty(out, memory.shape)
        return dense, self._describe(dense)

    def _deliver(self, target: A, out: A | None, order: Order) -> A:
        if out is None or out is target:
            return target
        with order.finishing():
            self._copy(out, target)
        return out

    def _fixed(
        self,
        function: str,
        array: A,
        out: A | None,
        op: int,
        argument: int,
        options: Options,
        share: tuple[int, ...] | None = None,
    ) -> Handle[A]:
        """A call whose result has the input's shape, or else that of `share`."""
        source, given = self._dense(array)
        shape, element = given.elements(op)
        is_in_place = out is array and not share
        if is_in_place and (given if source is array else self._describe(array)).writable:
            target, written = source, given  # the array, or one dense copy, serves for both
        elif out is not None:
            target, written = self._target(out, given, share or given.shape)
        else:
            target = self._empty(source, share or given.shape)
            written = self._describe(target)
        order = self._order(target)
        return Handle(
            function,
            given.address,
            written.address,
            math.prod(shape),
            element,
            argument,
            pack(shape, given.stream, **options),
            keep=source,
            finish=lambda: self._deliver(target, out, order),
            order=order,
        )

    def _uneven(
        self, function: str, array: A, out: A | None, more: tuple[Any, ...], options: Options
    ) -> Handle[A]:
        """A call whose number of rows depends on the other ranks."""
        source, given = self._dense(array)
        shape, element = given.elements()
        row = given.shape[1:]
        rows = sizes([0] * _place(options)[1])
        room = CRoom(rows=rows)
        order = self._order(source)
        made: list[A] = []
        if out is None:
            allocator = self._allocator(source)

            def allocate(address: Any) -> None:
                with contextlib.suppress(Exception):  # the library reports it, on all ranks
                    made.append(allocator((sum(rows), *row)))
                    address[0] = self._describe(made[0]).address

            room.allocate = ctypes.cast(lib().hvd_internal_allocate, ctypes.c_void_p)
            room.argument = Allocator(allocate)
        else:
            expected = (*(self._describe(out).shape or (1,))[:1], *row)
            target, written = self._target(out, given, expected)
            made.append(target)
            room.data = written.address
            room.capacity = math.prod(written.elements()[0]) if written.address else 0
        if not given.address:  # an empty tensor has none, which would hide that it is on a GPU
            source = self._empty(source, (1,))

        def finish() -> A:
            if out is not None and sum(rows) != expected[0]:
                raise ArgumentError(f"out has {expected[0]} rows, but only {sum(rows)} came")
            return self._deliver(made[0], out, order)

        return Handle(
            function,
            self._describe(source).address,
            math.prod(shape),
            element,
            *more,
            room,
            pack(shape, given.stream, **options),
            keep=source,
            finish=finish,
            order=order,
            rows=rows,
            calls_python=out is None,
        )


def _shared_refusal(options: Options) -> contextlib.AbstractContextManager[None]:
    return shared_refusal(options.get("name"), options.get("process_set", 0))


def _place(options: Options) -> tuple[int, int]:
    process_set = options.get("process_set", 0)
    return job.rank(process_set), job.size(process_set)
