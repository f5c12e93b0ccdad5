"""The DDP hook. Each parameter is a call of its own, in place in the bucket and under its own name,
so its state and its result do not depend on how DDP arranges buckets. Small calls share messages.
"""

import dataclasses
import fnmatch
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C._distributed_c10d import GradBucket
from torch.amp.grad_scaler import GradScaler
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from .. import job, state
from ..arrays import arrays
from ..errors import ArgumentError, StateError
from ..handle import Handle, group
from ..library import Op
from ..options import check_codec, integer
from . import backend, checkpoint, element_order, prefixes, scaling
from .sparse import SparseSum
from .tensors import tensors
from .work import after_backward, gpus_of, is_in_backward

backend.install()
scaling.install()

Codecs = str | Mapping[str, str] | Callable[[str, Tensor], str]
EXACT = "none"


@dataclasses.dataclass
class Gradient:
    """What the hook knows of one parameter."""

    name: str
    codec: str
    used: bool = False  # on this rank, since the last average
    skipped: bool = False  # by a GradScaler, and its state has yet to be rolled back
    in_memory_order: bool = False  # as the state in a checkpoint of release 1.0 is

    def note_use(self, parameter: Tensor) -> None:
        """As DDP counts it. An output that the loss leaves out comes here with no gradient."""
        self.used |= parameter.grad is not None


@dataclasses.dataclass
class Step:
    """One backward pass's calls."""

    scale: float  # that codecs must not see
    # Under model.join(): what brings this rank's gradients to the others' loss scale, and what turns
    # a mean over all ranks into one over those that have not joined.
    to_common: float = 1.0
    to_active: float = 1.0
    handles: list[Handle[Tensor]] = dataclasses.field(default_factory=list)
    buckets: list[tuple[torch.futures.Future[Tensor], Callable[[], Tensor]]] = dataclasses.field(
        default_factory=list
    )
    # For each parameter that this rank did not use: its place in the bucket, and what was there.
    idle: dict[Tensor, tuple[Tensor, Tensor | None]] = dataclasses.field(default_factory=dict)


class Hook(scaling.Observer):
    """What `register` returns. `step` counts the backward passes that have been averaged."""

    def __init__(
        self,
        model: DistributedDataParallel,
        codecs: Codecs,
        warmup: int,
        scaler: GradScaler | None,
        name: str | None,
        process_set: int,
    ) -> None:
        if integer(warmup, "warmup") < 0:
            raise ArgumentError(f"warmup must be a number of steps, not {warmup}")
        if scaler is not None and not hasattr(scaler, "get_scale"):
            raise TypeError(f"scaler must be a GradScaler, not {type(scaler).__name__}")
        self.step = 0
        self.warmup = warmup
        self.process_set = process_set
        self._gradients = _choose(model, codecs)
        self._state = scaling.ScaledState(process_set, scaler)
        self._is_unscaled = True  # since the last pass, so that the next one begins a step
        self._has_optimizer = False
        self._scaler_state: dict[str, Any] = {}  # of a given one, when this last looked
        self._open: Step | None = None
        # The model is not kept: it holds this hook from C++, where no cycle is collected.
        self._model = weakref.ref(model)
        self._may_idle = model.find_unused_parameters or model.static_graph
        self._may_skip = getattr(model, "skip_all_reduce_unused_params", False)
        self._in_place = model.gradient_as_bucket_view
        self._prefix = prefixes.claim(self, name, self.codecs, process_set)
        self._coded = {p: self.name_of(p) for p, it in self._gradients.items() if it.codec != EXACT}
        self._loads = 0  # of halved.state, which may have come before this hook
        self._learn_order()
        if self._may_idle:
            for parameter, gradient in self._gradients.items():
                is_trained = parameter.requires_grad  # only then does it take a hook
                parameter.requires_grad_(True).register_post_accumulate_grad_hook(gradient.note_use)  # type: ignore[no-untyped-call]
                parameter.requires_grad_(is_trained)
        super().__init__()

    @property
    def codecs(self) -> dict[str, str]:
        """Each parameter's codec, by its name in the module."""
        return {gradient.name: gradient.codec for gradient in self._gradients.values()}

    def name_of(self, parameter: Tensor) -> str:
        """The name of its calls, for halved.stats_of and in the timeline."""
        return self._prefix + self._gradients[parameter].name

    # ---- A step ---------------------------------------------------------------------------------

    def reduce(self, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
        """Starts the bucket's calls. The last bucket waits for all, here in Python, so that errors
        and Ctrl-C reach the program."""
        step = self._open or self._begin()
        buffer, parameters = bucket.buffer(), bucket.parameters()
        future = torch.futures.Future[Tensor](devices=gpus_of([buffer]))
        if buffer.is_sparse:
            buffer = buffer if step.to_common == 1 else buffer * step.to_common
            total = SparseSum(buffer, True, self.name_of(parameters[0]), self.process_set)
            step.handles += total.handles
            step.buckets.append((future, total.wait))
        else:
            counts = [p.numel() * (2 if p.is_complex() else 1) for p in parameters]
            with group():
                for parameter, values in zip(parameters, torch.split(buffer, counts), strict=True):
                    self._start(step, parameter, values)
            step.buckets.append((future, lambda: buffer))
        if bucket.is_last():
            self._end()
        return future

    def _begin(self) -> Step:
        # A rank that has joined comes here outside any backward pass, and its scaler is out of date.
        own = scale = self._state.loss_scale() if is_in_backward() else 0.0
        to_active = 1.0
        self._watch_scaler()
        if model := self._joinable():
            scale, active = self._agree_under_join(own)
            if not model._divide_by_initial_world_size:
                to_active = job.size(self.process_set) / active
        self._learn_order()
        self._undo_skipped()
        # _start's marks replace the scaler's, so all must be renewed for ranks to have the same.
        self._state.begin(self._coded, scale, mark=self._is_unscaled or self._may_idle)
        self._is_unscaled = False
        hidden = scale if scale and self._state.given else 1.0
        self._open = Step(hidden, scale / own if own else 1.0, to_active)
        if self._may_skip:  # the last bucket may never come
            after_backward(self._end)
        return self._open

    def _start(self, step: Step, parameter: Tensor, values: Tensor) -> None:
        gradient, name = self._gradients[parameter], self.name_of(parameter)
        codec = gradient.codec if self.step >= self.warmup else EXACT
        values = _shaped(values, parameter, gradient.in_memory_order)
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

    def _end(self) -> None:
        step, self._open = self._open, None
        if not step:
            return
        usage = self._count_users() if self._may_idle else None
        for handle in step.handles:  # all of them, before any error is raised
            handle.done(float("inf"))
        used = usage.wait().tolist() if usage else []
        for handle in step.handles:
            handle.wait()
        results = [result() for _, result in step.buckets]
        if (factor := step.to_active / step.to_common) != 1:
            for result in results:
                result *= factor
        for parameter, anywhere in zip(self._gradients, used, strict=False):
            if not anywhere and parameter in step.idle:
                self._undo(parameter, *step.idle[parameter])
        self.step += 1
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

    # ---- Loss scaling ---------------------------------------------------------------------------

    def note_unscale(
        self, scaler: GradScaler, optimizer: Optimizer, flags: scaling.Overflows
    ) -> None:
        checked = [p for p in scaling.parameters_of(optimizer) if p in self._gradients]
        self._has_optimizer |= bool(checked)
        if scaler is self._state.given and not self._has_optimizer:
            checked = list(self._gradients)  # the optimiser steps copies of them, as in float32
        if not checked:
            return
        self._state.follow(scaler)
        self._is_unscaled = True
        if self._coded and scaling.overflowed(flags):
            for parameter in checked:
                self._gradients[parameter].skipped = True

    def _watch_scaler(self) -> None:
        """A given scaler may check gradients in a way of its own. Still, every update changes its
        state, and one that skipped the step lowers its scale."""
        before = self._scaler_state
        now = self._scaler_state = self._state.given.state_dict() if self._state.given else {}
        if now != before and not self._is_unscaled:
            self._is_unscaled = True
            for gradient in self._gradients.values():
                gradient.skipped = now.get("scale", 0) < before.get("scale", 0)

    def _undo_skipped(self) -> None:
        self._state.rollback(p for p, gradient in self._gradients.items() if gradient.skipped)
        for gradient in self._gradients.values():
            gradient.skipped = False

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

    # ---- Checkpoints ----------------------------------------------------------------------------

    def _learn_order(self) -> None:
        """Of the state that `halved.state` has loaded, if it has since this last looked."""
        if self._loads != state.loads:
            for gradient, name in self._strided():
                gradient.in_memory_order = element_order.is_in_memory_order(name, self.process_set)
        self._note_order()

    def _note_order(self) -> None:
        """Done in every step, since the script may drop any state."""
        self._loads = state.loads
        for gradient, name in self._strided():
            element_order.note(name, gradient.in_memory_order, self.process_set)

    def _strided(self) -> list[tuple[Gradient, str]]:
        return [
            (self._gradients[p], name) for p, name in self._coded.items() if not p.is_contiguous()
        ]

    def _names(self) -> dict[str, str]:
        return {key: self._prefix + key for key in self.codecs}

    def _shapes(self) -> dict[str, list[int]]:
        return {each.name: list(parameter.shape) for parameter, each in self._gradients.items()}

    def state_dict(self, all_ranks: bool = False) -> dict[str, Any]:
        """The step count and this rank's codec state, for torch.save.

        With `all_ranks` it is collective and has every rank's, so that one rank can save for all.
        """
        self._watch_scaler()
        if not self._joinable():  # where a rank that has joined would not know to
            self._undo_skipped()
        self._learn_order()
        return {
            "step": self.step,
            "shapes": self._shapes(),
            "loss_scale": self._state.units,
            "in_memory_order": [it.name for it in self._gradients.values() if it.in_memory_order],
            **checkpoint.take(self._names(), all_ranks, self.process_set),
        }

    def load_state_dict(self, saved: Mapping[str, Any], strict: bool = True) -> None:
        """Collective. Unless `strict`, a parameter starts afresh if any rank lacks its state."""
        self._watch_scaler()
        if not self._joinable():
            self._undo_skipped()
        self._state.note_load(self._state.units)
        self._is_unscaled = True
        alike = {key for key, shape in self._shapes().items() if saved["shapes"].get(key) == shape}
        checkpoint.restore(saved, self._names(), alike, strict, self.process_set)
        self._state.note_load(saved.get("loss_scale", 0.0))
        self.step = saved["step"]
        in_memory_order = set(saved.get("in_memory_order", alike))
        for gradient in self._gradients.values():
            gradient.in_memory_order = gradient.name in in_memory_order
        self._note_order()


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


def _choose(model: DistributedDataParallel, codecs: Codecs) -> dict[Tensor, Gradient]:
    named = _averaged(model)
    if isinstance(codecs, str):
        chosen = dict.fromkeys(named, codecs)
    elif isinstance(codecs, Mapping):
        chosen = dict.fromkeys(named, EXACT)
        for pattern in reversed(list(codecs)):
            if not (matches := fnmatch.filter(named, pattern)):
                raise ArgumentError(f"no parameter's name matches {pattern!r}")
            chosen.update(dict.fromkeys(matches, codecs[pattern]))
    elif callable(codecs):
        chosen = {name: codecs(name, parameter) for name, parameter in named.items()}
    else:
        raise TypeError(f"codec must be a string, a mapping or a function, not {codecs!r}")
    for codec in set(chosen.values()):
        check_codec(codec)
    return {parameter: Gradient(name, chosen[name]) for name, parameter in named.items()}


def _process_set_of(model: DistributedDataParallel, given: int | None) -> int:
    if given is None:
        given = getattr(model.process_group, "process_set", 0)
    replicas = model.process_group.size()
    if replicas != job.size(given):
        raise StateError(
            f"the model has {replicas} replicas, but Halved would average over {job.size(given)} "
            "ranks. Start the script with mpirun, and for a subgroup give its process_set."
        )
    return given


def register(
    model: DistributedDataParallel,
    codec: Codecs = "q4",
    *,
    warmup: int = 0,
    scaler: GradScaler | None = None,
    name: str | None = None,
    process_set: int | None = None,
) -> Hook:
    """Has Halved average the model's gradients, beside any backend. Call it on all ranks.

    codec        one for all parameters; or one for each pattern of names, where the first match
                 counts and the rest stay exact; or a function of the name and the parameter
    warmup       how many steps go exact first
    scaler       the GradScaler, if codecs are to see unscaled values; their state follows it anyway
    name         comes before the parameters' names; by default ddp0, ddp1 and so on
    process_set  the replicas' ranks, if they are a subgroup of another backend
    """
    model = getattr(model, "_orig_mod", model)  # as torch.compile wraps it
    if not isinstance(model, DistributedDataParallel):
        raise TypeError(f"expected a DistributedDataParallel, not {type(model).__name__}")
    job.init()
    hook = Hook(model, codec, warmup, scaler, name, _process_set_of(model, process_set))
    model.register_comm_hook(hook, Hook.reduce)
    return hook
