"""The DDP hook. Each parameter is a call of its own, in place in the bucket and under its own name,
so its state and its result do not depend on how DDP arranges buckets. Small calls share messages.
"""

import dataclasses
import fnmatch
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import torch
from torch import Tensor
from torch._C._distributed_c10d import GradBucket
from torch.nn.parallel import DistributedDataParallel

from .. import job, state
from ..errors import ArgumentError, StateError
from ..handle import Handle, group
from ..library import Op
from ..options import check_codec, integer
from . import backend, checkpoint, prefixes
from .sparse import SparseSum
from .tensors import tensors
from .work import after_backward, gpus_of

backend.install()

Codecs = str | Mapping[str, str] | Callable[[str, Tensor], str]
EXACT = "none"


class Scaler(Protocol):
    def state_dict(self) -> dict[str, Any]: ...


@dataclasses.dataclass
class Gradient:
    """What the hook knows of one parameter."""

    name: str
    codec: str
    used: bool = False  # on this rank, since the last average

    def note_use(self, parameter: Tensor) -> None:
        """As DDP counts it. An output that the loss leaves out comes here with no gradient."""
        self.used |= parameter.grad is not None


@dataclasses.dataclass
class Step:
    """One backward pass's calls."""

    scale: float
    handles: list[Handle[Tensor]] = dataclasses.field(default_factory=list)
    buckets: list[tuple[torch.futures.Future[Tensor], Callable[[], Tensor]]] = dataclasses.field(
        default_factory=list
    )
    # For each parameter that this rank did not use: its place in the bucket, and what was there.
    idle: dict[Tensor, tuple[Tensor, Tensor | None]] = dataclasses.field(default_factory=dict)


class Hook:
    """What `register` returns. `step` counts the backward passes that have been averaged."""

    def __init__(
        self,
        model: DistributedDataParallel,
        codecs: Codecs,
        warmup: int,
        scaler: Scaler | None,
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
        self._scaler = scaler
        self._scaling: dict[str, Any] = {}
        self._open: Step | None = None
        # The model is not kept: it holds this hook from C++, where no cycle is collected.
        self._may_idle = model.find_unused_parameters or model.static_graph
        self._may_skip = getattr(model, "skip_all_reduce_unused_params", False)
        self._in_place = model.gradient_as_bucket_view
        self._prefix = prefixes.claim(self, name, self.codecs, process_set)
        if self._may_idle:
            for parameter, gradient in self._gradients.items():
                parameter.register_post_accumulate_grad_hook(gradient.note_use)  # type: ignore[no-untyped-call]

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
        # _start's marks replace the scaler's, so all must be renewed for ranks to have the same.
        self._open = Step(self._follow_scaler(always_mark=self._may_idle))
        if self._may_skip:  # the last bucket may never come
            after_backward(self._end)
        return self._open

    def _start(self, step: Step, parameter: Tensor, values: Tensor) -> None:
        gradient, name = self._gradients[parameter], self.name_of(parameter)
        codec = gradient.codec if self.step >= self.warmup else EXACT
        if not parameter.is_complex():
            values = values.view(parameter.shape)
        if self._may_idle and not gradient.used:
            state.mark(name, process_set=self.process_set)
            is_grad = self._in_place and parameter.grad is not None
            step.idle[parameter] = values, values.clone() if is_grad else None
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
        for parameter, anywhere in zip(self._gradients, used, strict=False):
            if not anywhere and parameter in step.idle:
                self._undo(parameter, *step.idle[parameter])
        self.step += 1
        for future, result in step.buckets:
            future.set_result(result())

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

    def _follow_scaler(self, always_mark: bool = False) -> float:
        """Undoes what a skipped step did to the state, and gives the loss scale.

        Every update changes a scaler's state, and one that skipped the step lowers its scale.
        """
        now = self._scaler.state_dict() if self._scaler else {}
        before, self._scaling = self._scaling, now
        if not now:
            return 1.0
        if now != before or always_mark:
            skipped = now["scale"] < before.get("scale", 0)
            for parameter, gradient in self._gradients.items():
                if gradient.codec != EXACT:
                    act = state.rollback if skipped else state.mark
                    act(self.name_of(parameter), process_set=self.process_set)
        return float(now["scale"]) or 1.0

    # ---- Checkpoints ----------------------------------------------------------------------------

    def _names(self) -> dict[str, str]:
        return {key: self._prefix + key for key in self.codecs}

    def _shapes(self) -> dict[str, list[int]]:
        return {each.name: list(parameter.shape) for parameter, each in self._gradients.items()}

    def state_dict(self, all_ranks: bool = False) -> dict[str, Any]:
        """The step count and this rank's codec state, for torch.save.

        With `all_ranks` it is collective and has every rank's, so that one rank can save for all.
        """
        self._follow_scaler()
        taken = checkpoint.take(self._names(), all_ranks, self.process_set)
        return {"step": self.step, "shapes": self._shapes(), **taken}

    def load_state_dict(self, saved: Mapping[str, Any], strict: bool = True) -> None:
        """Collective. Unless `strict`, a parameter starts afresh if any rank lacks its state."""
        self._follow_scaler()
        self._scaling = {}  # loading loses the marks, even if it fails
        alike = {key for key, shape in self._shapes().items() if saved["shapes"].get(key) == shape}
        checkpoint.restore(saved, self._names(), alike, strict, self.process_set)
        self.step = saved["step"]


def _choose(model: DistributedDataParallel, codecs: Codecs) -> dict[Tensor, Gradient]:
    named = {name: p for name, p in model.module.named_parameters() if p.requires_grad}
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
    scaler: Scaler | None = None,
    name: str | None = None,
    process_set: int | None = None,
) -> Hook:
    """Has Halved average the model's gradients, beside any backend. Call it on all ranks.

    codec        one for all parameters; or one for each pattern of names, where the first match
                 counts and the rest stay exact; or a function of the name and the parameter
    warmup       how many steps go exact first
    scaler       the GradScaler, if there is one, so that codec state follows it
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
