"""The hook for DistributedDataParallel. It averages each gradient in place, in its bucket."""

import dataclasses
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C._distributed_c10d import GradBucket
from torch._compile import _disable_dynamo
from torch.nn.parallel import DistributedDataParallel

from .. import job, state
from ..arrays import arrays
from ..errors import StateError
from ..handle import Handle, group, wait_for_all
from ..library import Op
from . import backend
from .hook import EXACT, Choices, Hook
from .sparse import SparseSum
from .streams import gpus_of
from .summary import Call
from .tensors import tensors
from .work import after_backward, is_in_backward, is_in_node

# By DDP's reducer, which a shallow copy of a model shares with it.
hooks: "weakref.WeakKeyDictionary[Any, DDPHook]" = weakref.WeakKeyDictionary()


@dataclasses.dataclass
class Step:
    """One backward pass's calls."""

    scale: float  # that codecs must not see
    # Under model.join(): what brings this rank's gradients to the others' loss scale, and what turns
    # a mean over all ranks into one over those that have not joined.
    to_common: float = 1.0
    to_active: float = 1.0
    started: set[Tensor] = dataclasses.field(default_factory=set)
    handles: list[Handle[Tensor]] = dataclasses.field(default_factory=list)
    buckets: list[tuple[torch.futures.Future[Tensor], Callable[[], Tensor]]] = dataclasses.field(
        default_factory=list
    )
    # For each parameter that this rank did not use: its place in the bucket, and what was there.
    idle: dict[Tensor, tuple[Tensor, Tensor | None]] = dataclasses.field(default_factory=dict)


class DDPHook(Hook):
    def __init__(
        self, model: DistributedDataParallel, choices: Choices, process_set: int | None
    ) -> None:
        self._open: Step | None = None
        # The model is not kept: it holds this hook from C++, where no cycle is collected.
        self._model = weakref.ref(model)
        self._has_buckets = not getattr(model, "_use_python_reducer", False)
        self._may_idle = self._has_buckets and (model.find_unused_parameters or model.static_graph)
        self._may_skip = getattr(model, "skip_all_reduce_unused_params", False)
        self._in_place = model.gradient_as_bucket_view
        self._ranks = _ranks_of(model.process_group)
        # DDP takes one hook in its life, so a default one passes buckets on to the script's own.
        self.successor: Callable[[Any], Any] | None = None
        super().__init__(_averaged(model), choices, _process_set_of(model, process_set))

    def attach(self, model: DistributedDataParallel) -> None:
        model.register_comm_hook(self, DDPHook.reduce if self._has_buckets else DDPHook.reduce_one)
        if self._has_buckets:
            model._comm_hooks.clear()  # which only the Python reducer reads, and pickle would
            model.register_forward_pre_hook(_before_forward)
        hooks[model.reducer] = self
        if self._may_idle:
            for parameter, gradient in self._gradients.items():
                is_trained = parameter.requires_grad  # only then does it take a hook
                parameter.requires_grad_(True).register_post_accumulate_grad_hook(gradient.note_use)  # type: ignore[no-untyped-call]
                parameter.requires_grad_(is_trained)

    # ---- A step ---------------------------------------------------------------------------------

    @_disable_dynamo
    def reduce(self, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
        """Starts the bucket's calls. The wait for them comes once the backward pass has nothing
        left to do, and in Python, so that errors and Ctrl-C reach the program."""
        if self.successor:
            return self.successor(bucket)  # type: ignore[no-any-return]
        step = self._open or self._begin()
        buffer, parameters = bucket.buffer(), bucket.parameters()
        future = torch.futures.Future[Tensor](devices=gpus_of([buffer]))
        if buffer.is_sparse:
            step.buckets.append((future, self._start_sparse(step, parameters[0], buffer).wait))
        else:
            counts = [p.numel() * (2 if p.is_complex() else 1) for p in parameters]
            with group():
                for parameter, values in zip(parameters, torch.split(buffer, counts), strict=True):
                    in_memory_order = self._gradients[parameter].in_memory_order
                    self._start(step, parameter, _shaped(values, parameter, in_memory_order))
            step.buckets.append((future, lambda: buffer))
        # Outside autograd's nodes, as in a static graph's first pass, DDP waits right after this.
        if bucket.is_last() and not (is_in_node() and after_backward(self._end)):
            self._end()
        return future

    @_disable_dynamo
    def reduce_one(self, bucket):  # type: ignore[no-untyped-def] # DDP refuses true annotations
        """For Dynamo's Python reducer, which has no buckets, and waits for nothing. Compiled
        autograd does not tell when a pass ends, either."""
        if self.successor:
            self.successor(bucket)
            return
        gradient, parameter = bucket
        if self._open and parameter in self._open.started:  # the last pass left some out
            self._end()
        step = self._open or self._begin()
        if gradient.is_sparse:
            parameter.grad = self._start_sparse(step, parameter, gradient).wait()
        else:
            self._start(step, parameter, gradient)
            step.handles.pop().wait()
        if len(step.started) == len(self._gradients):
            self._end()

    def _begin(self) -> Step:
        # A rank that has joined comes here outside any backward pass, and its scaler is out of date.
        own = scale = self._state.loss_scale() if is_in_backward() or not self._has_buckets else 0.0
        to_active = 1.0
        self._watch_scaler()
        if model := self._joinable():
            scale, active = self._agree_under_join(own)
            if not model._divide_by_initial_world_size:
                to_active = job.size(self.process_set) / active
        # _start's marks replace the scaler's, so all must be renewed for ranks to have the same.
        hidden = self._begin_state(scale, mark=self._may_idle)
        self._open = Step(hidden, scale / own if own else 1.0, to_active)
        if self._may_skip:  # the last bucket may never come
            after_backward(self._end)
        return self._open

    def _start(self, step: Step, parameter: Tensor, values: Tensor) -> None:
        gradient, name = self._gradients[parameter], self.name_of(parameter)
        codec = self._codec_now(gradient)
        step.started.add(parameter)
        if self._may_idle and not gradient.used:
            state.mark(name, process_set=self.process_set)
            is_grad = self._in_place and parameter.grad is not None
            step.idle[parameter] = values, values.clone() if is_grad else None
        if step.to_common != 1:
            values *= step.to_common
        # Codecs see unscaled values, so their state and their tolerances outlast a change of scale.
        scale = 1.0 if codec == EXACT else step.scale
        step.handles.append(
            tensors.allreduce_async(
                values,
                Op.AVERAGE,
                out=values,
                name=name,
                codec=codec,
                prescale=1 / scale,
                postscale=scale,
                process_set=self.process_set,
            )
        )

    def _start_sparse(self, step: Step, parameter: Tensor, values: Tensor) -> SparseSum:
        values = values if step.to_common == 1 else values * step.to_common
        total = SparseSum(values, True, self.name_of(parameter), self.process_set)
        step.started.add(parameter)
        step.handles += total.handles
        return total

    @_disable_dynamo
    def _end(self) -> None:
        step, self._open = self._open, None
        if not step:
            return
        usage = self._count_users() if self._may_idle else None
        wait_for_all([usage, *step.handles] if usage else step.handles)
        used = usage.wait().tolist() if usage else []
        results = [result() for _, result in step.buckets]
        if (factor := step.to_active / step.to_common) != 1:
            for result in results:
                result *= factor
        for parameter, anywhere in zip(self._gradients, used, strict=False):
            if not anywhere and parameter in step.idle:
                self._undo(parameter, *step.idle[parameter])
        self._count_step(Call(self.name_of(p), self.process_set) for p in step.started)
        for (future, _), result in zip(step.buckets, results, strict=True):
            future.set_result(result)

    # ---- Steps that must leave no trace ---------------------------------------------------------

    def _count_users(self) -> Handle[Tensor]:
        mine = torch.tensor([each.used for each in self._gradients.values()], device="cpu")
        for gradient in self._gradients.values():
            gradient.used = False
        return tensors.allreduce_async(
            mine, name=self._prefix, codec=EXACT, process_set=self.process_set
        )

    def _undo(self, parameter: Tensor, values: Tensor, before: Tensor | None) -> None:
        """DDP discards the result for a parameter that no rank used, with the residual in it."""
        state.rollback(self.name_of(parameter), process_set=self.process_set)
        if before is not None:
            values.copy_(before)

    def drop_failed_pass(self, model: DistributedDataParallel) -> None:
        """Ends the calls of a backward pass that raised, which would write into the next one's
        buckets. Ranks may have got to different buckets, so each makes up its rest with zeros."""
        step, self._open = self._open, None
        if not step:
            return
        parameters, are_sparse = model._build_params_for_reducer()  # type: ignore[no-untyped-call]
        sparse = {p for p, is_sparse in zip(parameters, are_sparse, strict=True) if is_sparse}
        for parameter in (each for each in self._gradients if each not in step.started):
            zeros = torch.zeros(parameter.shape, dtype=parameter.dtype, device=parameter.device)
            if parameter in sparse:
                self._start_sparse(step, parameter, zeros.to_sparse(1))
            else:
                flat = (
                    torch.view_as_real(zeros).flatten() if zeros.is_complex() else zeros.flatten()
                )
                in_memory_order = self._gradients[parameter].in_memory_order
                self._start(step, parameter, _shaped(flat, parameter, in_memory_order))
        wait_for_all(step.handles)

    def regroup(self, model: DistributedDataParallel, new: Any) -> None:
        """Collective. DDP recovers by taking a new group, and some ranks may have failed before
        their first bucket."""
        if _ranks_of(new) != self._ranks:
            raise StateError("for a group of other ranks, wrap the module anew, and register that")
        mine = np.array(self._open is not None)
        if arrays.allreduce(
            mine, Op.MAX, name=f"{self._prefix}/failed", process_set=self.process_set
        ):
            self._open = self._open or self._begin()
            self.drop_failed_pass(model)

    # ---- model.join() ---------------------------------------------------------------------------

    def _settle_skipped(self) -> None:
        if self._joinable():  # a rank that has joined would not know to undo anything
            self._watch_scaler()
        else:
            super()._settle_skipped()

    def _joinable(self) -> DistributedDataParallel | None:
        """The model, if it has been put under model.join()."""
        model = self._model()
        return model if model is not None and model._join_config.enable else None

    def _agree_under_join(self, scale: float) -> tuple[float, int]:
        """Tells ranks that have joined what the others' scalers did. Gives the loss scale, and how
        many ranks have not joined."""
        gradients = self._gradients.values()
        mine = [scale, self._state.units, self._is_unscaled, *(it.skipped for it in gradients)]
        name, ranks = f"{self._prefix}/join", self.process_set
        with group():
            facts = arrays.allreduce_async(np.array(mine), Op.MAX, name=name, process_set=ranks)
            active = np.array(int(is_in_backward()))
            count = arrays.allreduce_async(active, name=f"{name}/ranks", process_set=ranks)
        scale, self._state.units, is_unscaled, *skipped = facts.wait().tolist()
        self._is_unscaled = bool(is_unscaled)
        for gradient, anywhere in zip(gradients, skipped, strict=True):
            gradient.skipped = bool(anywhere)
        return scale, int(count.wait())


@_disable_dynamo
def _before_forward(model: DistributedDataParallel, _: Any) -> None:
    if (hook := hook_of(model)) and torch.is_grad_enabled() and not is_in_backward():
        hook.drop_failed_pass(model)


def hook_of(model: torch.nn.Module) -> DDPHook | None:
    """Of a DDP model, or of the module inside one."""
    if isinstance(model, DistributedDataParallel):
        return hooks.get(model.reducer) if hasattr(model, "reducer") else None
    parameters, newest_first = set(model.parameters()), list(hooks.values())[::-1]
    return next((hook for hook in newest_first if parameters >= hook._gradients.keys()), None)


def _ranks_of(process_group: Any) -> list[int]:
    return sorted(torch.distributed.get_process_group_ranks(process_group))


def _shaped(values: Tensor, parameter: Tensor, in_memory_order: bool) -> Tensor:
    """A gradient's part of a bucket, where DDP lays it out as the parameter is, unless that has
    gaps or overlaps."""
    like = torch.view_as_real(parameter) if parameter.is_complex() else parameter
    if like.is_contiguous():
        return values if parameter.is_complex() else values.view(like.shape)
    outermost_first = like.permute(sorted(range(like.dim()), key=like.stride, reverse=True))
    if not outermost_first.is_contiguous():
        return values.view(like.shape)
    like = outermost_first if in_memory_order else like
    return values.as_strided(like.shape, like.stride())


def _averaged(model: DistributedDataParallel) -> dict[str, Tensor]:
    """DDP averages what was trainable when it was made, even if that has been frozen since."""
    named = {
        name: p
        for name, p in model.module.named_parameters()
        if p.dtype.is_floating_point or p.is_complex()
    }
    known = {parameter for parameter in named.values() if parameter.requires_grad}
    if len(known) < len(named):
        try:
            buckets = model.reducer._get_zeros_like_grad_buckets()
            known.update(parameter for bucket in buckets for parameter in bucket.parameters())
        except RuntimeError:  # with a sparse gradient, DDP tells only how many there are
            logged = model._get_ddp_logging_data()  # type: ignore[no-untyped-call]
            if logged["num_parameter_tensors"] != len(known):
                known.update(named.values())
    return {name: parameter for name, parameter in named.items() if parameter in known}


def _process_set_of(model: DistributedDataParallel, given: int | None) -> int:
    if given is None:
        return backend.process_set_of(model.process_group)
    if (replicas := model.process_group.size()) != job.size(given):
        raise StateError(
            f"the model has {replicas} replicas, but process set {given} has {job.size(given)} ranks"
        )
    return given
