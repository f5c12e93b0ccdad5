"""The hook for a model that `fully_shard` has divided among the ranks.

FSDP lays one module's gradients side by side in a buffer with a row for each rank, reduce-scatters
that, and under HSDP then sums each rank's share with its replicas. Here both are calls for each
parameter.

A codec that keeps state runs only in an allreduce. Such a gradient is averaged whole, over shards
and replicas at once, and each rank keeps its share. So its state is the same as under DDP, and does
not depend on the shape of the mesh.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch._compile import _disable_dynamo
from torch.distributed.fsdp import FSDPModule
from torch.distributed.fsdp._fully_shard import _fsdp_param_group
from torch.distributed.fsdp._fully_shard._fsdp_collectives import (
    DefaultAllGather,
    DefaultReduceScatter,
)
from torch.distributed.fsdp._fully_shard._fsdp_state import FSDPState

from ..errors import ArgumentError
from ..handle import Handle, group, wait_for_all
from ..library import Op
from ..options import check_codec, needs_allreduce
from . import backend, checkpoint
from .hook import EXACT, Choices, Gradient, Hook
from .reduce_ops import op_of, premultiplier
from .summary import Call
from .tensors import tensors
from .work import Work

Shard = Any  # FSDP's record of a parameter, an FSDPParam


def _states_of(model: nn.Module) -> list[Any]:
    return [it._get_fsdp_state() for it in model.modules() if isinstance(it, FSDPModule)]


def _groups_of(model: nn.Module) -> list[Any]:
    """FSDP's groups of parameters, each of which is reduced in one go."""
    groups = (
        each
        for state in _states_of(model)  # which in PyTorch 2.11 has at most one
        for each in getattr(state, "_fsdp_param_groups", None) or [state._fsdp_param_group]
    )
    return list(dict.fromkeys(filter(None, groups)))


def is_sharded(model: nn.Module) -> bool:
    return bool(_groups_of(model))


def hook_of(model: nn.Module) -> "ShardedHook | None":
    shards = (shard for each in _groups_of(model) for shard in each.fsdp_params)
    return next(filter(None, (getattr(shard, "halved_hook", None) for shard in shards)), None)


def _named_shards(model: nn.Module) -> dict[str, Shard]:
    paths = {module: path for path, module in model.named_modules()}
    return {
        f"{paths[shard._module_info.module]}.{shard._module_info.param_name}".lstrip("."): shard
        for each in _groups_of(model)
        for shard in each.fsdp_params
        if shard.sharded_param.is_floating_point() or shard.sharded_param.is_complex()
    }


def _data_parallel_ranks(shard: Shard) -> list[int]:
    """The mesh may have further dimensions, along which the gradients differ."""
    info = shard.mesh_info
    summed = info.shard_mesh_dim, info.replicate_mesh_dim
    here = enumerate(info.mesh.get_coordinate())
    ranks = info.mesh.mesh[tuple(slice(None) if dim in summed else at for dim, at in here)]
    return sorted(ranks.flatten().tolist())


def _row_order(ranks: Any) -> list[int] | None:
    """The group's ranks in the order in which a process set has them, unless that is their own."""
    members = dist.get_process_group_ranks(ranks)
    order = sorted(range(len(members)), key=members.__getitem__)
    return None if order == sorted(order) else order


class ShardedHook(Hook):
    def __init__(self, model: nn.Module, choices: Choices, weights: str) -> None:
        check_codec(weights)
        if needs_allreduce(weights):
            raise ArgumentError(f"weights are gathered, which codec {weights} cannot do; try q8")
        named = _named_shards(model)
        self._keys = {shard: shard.sharded_param for shard in named.values()}
        self._renewed: dict[Tensor, Tensor] = {}
        ranks = {shard: _data_parallel_ranks(shard) for shard in self._keys}
        widest = max(ranks.values(), key=len)
        parameters = {name: shard.sharded_param for name, shard in named.items()}
        super().__init__(parameters, choices, backend.process_set_among(widest))
        stateful = set(filter(needs_allreduce, set(self.codecs.values())))
        self._whole = {s for s in self._keys if self._gradient_of(s).codec in stateful}
        if odd := [name for name, it in named.items() if it in self._whole and ranks[it] != widest]:
            raise ArgumentError(f"{odd[0]} has a mesh of its own, so its codec may keep no state")
        self._states = _states_of(model)
        self._calls: set[Call] = set()
        self._hidden: float | None = None  # the loss scale that codecs must not see, during a pass
        install()
        for shard in self._keys:
            shard.halved_hook = self
        for index, each in enumerate(_groups_of(model) if weights != EXACT else ()):
            each._all_gather_comm = WeightGather(weights, f"{self._prefix}/weights/{index}")

    def _gradient_of(self, shard: Shard) -> Gradient:
        return self._gradients[self._keys[shard]]

    def _key_of(self, parameter: Tensor) -> Tensor:
        return self._renewed.get(parameter, parameter)

    def load_state_dict(self, saved: Mapping[str, Any], strict: bool = True) -> None:
        super().load_state_dict(saved, strict)
        for shard, key in self._keys.items():  # it may be from another codec, and must be sent
            if checkpoint.holds_state([self.name_of(key)], self.process_set):
                self._whole.add(shard)

    # ---- A backward pass ------------------------------------------------------------------------

    def begin(self) -> None:
        """Comes ahead of each group's calls."""
        if self._hidden is None:
            # FSDP makes new parameters when a model on the meta device gets its memory.
            self._renewed = {shard.sharded_param: key for shard, key in self._keys.items()}
            self._watch_scaler()
            self._hidden = self._begin_state(self._state.loss_scale())

    def end(self) -> None:
        """Comes after each of the model's outermost sharded modules has finished."""
        is_last = not any(it._state_ctx.post_backward_final_callback_queued for it in self._states)
        if self._hidden is not None and is_last:
            self._hidden = None
            self._count_step(self._calls)

    def _start(
        self,
        start: Callable[..., Handle[Tensor]],
        shard: Shard,
        call: Call,
        *given: Any,
        **more: Any,
    ) -> Handle[Tensor]:
        self._calls.add(call)
        codec = self._codec_now(self._gradient_of(shard))
        scale = 1.0 if codec == EXACT else self._hidden or 1.0
        options = {"name": call.name, "codec": codec, "process_set": call.process_set}
        return start(*given, prescale=1 / scale, postscale=scale, **options, **more)

    def _average_whole(self, shard: Shard, padded: Tensor) -> Handle[Tensor]:
        whole = padded.narrow(0, 0, shard._orig_size[0]) if padded.dim() else padded
        call = Call(self.name_of(self._keys[shard]), self.process_set)
        return self._start(tensors.allreduce_async, shard, call, whole, Op.AVERAGE, out=whole)

    def reduce_scatter(
        self, shards: Sequence[Shard], output: Tensor, given: Tensor, ranks: Any, op: Any
    ) -> None:
        counts = [shard.padded_sharded_param_size.numel() for shard in shards]
        columns = torch.split(given.view(ranks.size(), -1), counts, dim=1)
        process_set, order = backend.process_set_of(ranks), _row_order(ranks)
        handles, copies = [], []
        with group():
            for shard, rows, share in zip(
                shards, columns, torch.split(output, counts), strict=True
            ):
                if shard in self._whole:
                    dim = shard.fsdp_placement.dim
                    padded = torch.cat([r.view(shard.padded_sharded_param_size) for r in rows], dim)
                    handles.append(self._average_whole(shard, padded))
                    copies.append((share, padded.chunk(ranks.size(), dim)[ranks.rank()]))
                else:
                    call = Call(self.name_of(self._keys[shard]), process_set, crossings=1)
                    rows = rows[order] if order else rows
                    start = tensors.reducescatter_async
                    handles.append(
                        self._start(start, shard, call, rows, op_of(op), out=share[None])
                    )
        wait_for_all(handles)
        for share, mean in copies:
            share.view(mean.shape).copy_(mean)
            _from_mean(share, op, ranks)
        if premultiplier(op) != 1:
            output *= premultiplier(op)

    def sum_replicas(
        self, shards: Sequence[Shard], output: Tensor, ranks: Any, op: Any, is_divided: bool
    ) -> None:
        """Unless the gradients are divided among ranks, there has been no reduce-scatter."""
        shares = torch.split(output, [shard.padded_sharded_param_size.numel() for shard in shards])
        process_set = backend.process_set_of(ranks)
        handles = []
        with group():
            for shard, share in zip(shards, shares, strict=True):
                if shard not in self._whole:
                    name = self.name_of(self._keys[shard]) + ("/replicas" if is_divided else "")
                    start, call = tensors.allreduce_async, Call(name, process_set)
                    handles.append(self._start(start, shard, call, share, op_of(op), out=share))
                elif not is_divided:
                    padded = share.view(shard.padded_sharded_param_size)
                    handles.append(self._average_whole(shard, padded))
        wait_for_all(handles)
        for shard, share in zip(shards, shares, strict=True):
            if shard in self._whole:
                _from_mean(share, op, ranks)


def _from_mean(values: Tensor, op: Any, ranks: Any) -> None:
    if op_of(op) != Op.AVERAGE:
        values *= ranks.size()


class Reduction(DefaultReduceScatter):
    """For one call of FSDP's, this is its reduce-scatter, and also its group of replicas."""

    def __init__(self, hook: ShardedHook, shards: Sequence[Shard], replicas: Any) -> None:
        self._hook, self._shards, self._replicas = hook, shards, replicas
        self._is_divided = False

    def __call__(
        self,
        output_tensor: Tensor,
        input_tensor: Tensor,
        group: Any,
        op: Any,
        async_op: bool = False,
    ) -> Any:
        self._is_divided = True
        self._hook.reduce_scatter(self._shards, output_tensor, input_tensor, group, op)

    def size(self) -> int:
        return int(self._replicas.size())

    def allreduce(self, outputs: list[Tensor], opts: Any) -> None:
        self._hook.sum_replicas(self._shards, outputs[0], self._replicas, opts, self._is_divided)


class WeightGather(DefaultAllGather):
    """Every rank computes with the same decoded weights. The optimiser's own stay exact."""

    def __init__(self, codec: str, name: str) -> None:
        self._codec, self._name = codec, name

    @_disable_dynamo
    def __call__(
        self, output_tensor: Tensor, input_tensor: Tensor, group: Any, async_op: bool = False
    ) -> Any:
        if _row_order(group):
            raise ArgumentError("compressed weights need a mesh whose ranks are in rising order")
        handle = tensors.allgather_async(
            input_tensor,
            out=output_tensor,
            name=self._name,
            codec=self._codec if input_tensor.is_floating_point() else EXACT,
            process_set=backend.process_set_of(group),
        )
        work = Work([handle], [output_tensor], None, timedelta())
        return work if async_op else work.synchronize()


@functools.cache
def install() -> None:
    """FSDP's own hooks tell neither whose gradients a buffer holds, nor when a pass ends, and none
    replaces HSDP's allreduce."""
    reduce = vars(_fsdp_param_group)["foreach_reduce"]
    signature = inspect.signature(reduce)
    finish = FSDPState._root_post_backward_final_callback

    @functools.wraps(reduce)
    def reduce_by_hook(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords).arguments
        shards, replicas = given["fsdp_params"], given["all_reduce_group"]
        if hook := getattr(shards[0], "halved_hook", None):
            hook.begin()
            given["reduce_scatter_comm"] = reduction = Reduction(hook, shards, replicas)
            given["all_reduce_group"] = None if replicas is None else reduction
        return reduce(**given)

    @_disable_dynamo
    def finish_with_hook(state: FSDPState) -> None:
        finish(state)
        if hook := hook_of(state._modules[0]):
            hook.end()

    vars(_fsdp_param_group)["foreach_reduce"] = reduce_by_hook
    FSDPState._root_post_backward_final_callback = finish_with_hook  # type: ignore[method-assign,assignment]
