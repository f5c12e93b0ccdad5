"""Horovod's DistributedOptimizer.

The optimiser that it gives shares its `__dict__` with the plain one, so whatever holds either, as a
scheduler does, sees the same groups, state and hooks.
"""

import collections
import contextlib
import functools
import types
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.amp.grad_scaler import GradScaler, OptState
from torch.optim import Optimizer

from ..errors import ArgumentError
from ..library import Op
from ..options import check_codec
from .compression import Compression, Compressor, split
from .gradients import Gradients
from .pending import together
from .process_sets import ProcessSet, global_process_set
from .scaling import Overflows, overflowed, parameters_of
from .slots import call_name
from .starts import Reduction

Closure = Callable[[], Any]
CODEC_STATE = "halved"  # its key in a state_dict


def step(self: "Distributed", *arguments: Any, **keywords: Any) -> Any:
    """Reduces the gradients, those of each call of the closure too, and steps."""
    vars(self)["_opt_called"] = True  # for a scheduler that watches the plain optimiser's step
    return self._step(*arguments, **keywords)


step.hooked = True  # type: ignore[attr-defined]  # or torch wraps it, and step hooks run twice


class _OwnStep:
    """Schedulers replace an optimiser's `step`. This keeps that out of the shared `__dict__`."""

    def __get__(self, optimizer: "Distributed | None", owner: type) -> Callable[..., Any]:
        if optimizer is None:
            return step
        return optimizer._replaced_step or types.MethodType(step, optimizer)

    def __set__(self, optimizer: "Distributed", replacement: Callable[..., Any]) -> None:
        optimizer._replaced_step = replacement

    def __delete__(self, optimizer: "Distributed") -> None:
        optimizer._replaced_step = None


class _Check(NamedTuple):
    """A GradScaler's check of the gradients. It counts until that scaler's `update`."""

    scaler: GradScaler
    record: dict[str, Any]  # the scaler's own, of this optimiser's step
    has_reduced: bool  # since the script had not

    def is_current(self) -> bool:
        return any(it is self.record for it in self.scaler._per_optimizer_states.values())


class Distributed(Optimizer):
    """What DistributedOptimizer puts in front of the optimiser's own class."""

    __slots__ = ("_check", "_gradients", "_plain", "_replaced_step", "_skips_synchronize")
    _plain: Optimizer
    _gradients: Gradients
    _replaced_step: Callable[..., Any] | None
    _skips_synchronize: bool
    _check: _Check | None

    step = _OwnStep()

    @property
    def op(self) -> Op:
        return self._gradients.how.op

    @property
    def process_set(self) -> ProcessSet:
        return self._gradients.how.process_set

    @property
    def backward_passes_per_step(self) -> int:
        return self._gradients.passes

    @backward_passes_per_step.setter
    def backward_passes_per_step(self, passes: int) -> None:
        self.set_backward_passes_per_step(passes)

    def set_backward_passes_per_step(self, passes: int) -> None:
        self._gradients.passes = _checked_passes(passes)
        self._gradients.forget_passes()

    @_disable_dynamo
    def synchronize(self) -> None:
        """Waits until `.grad` holds the reduced gradients."""
        if not self._is_reduced_for_scaler():
            check, self._check = self._check, None
            is_unscaled = (
                check and check.is_current() and check.record["stage"] is OptState.UNSCALED
            )
            self._gradients.finish(scale=1.0 if is_unscaled else None)

    @contextlib.contextmanager
    def skip_synchronize(self) -> Iterator[None]:
        """Within it, `step` takes the gradients as `synchronize` and the script have left them."""
        before, self._skips_synchronize = self._skips_synchronize, True
        try:
            yield
        finally:
            self._skips_synchronize = before

    @_disable_dynamo
    def zero_grad(self, *arguments: Any, **keywords: Any) -> None:
        if self._gradients.in_flight():
            raise AssertionError(
                "zero_grad() would clear gradients that are being reduced: after backward(), call "
                "step() or synchronize() first"
            )
        self._gradients.forget_results()
        self._gradients.forget_passes()
        self._adopt()
        super().zero_grad(*arguments, **keywords)

    def state_dict(self, *arguments: Any, all_ranks: bool = False, **keywords: Any) -> Any:
        """With a codec it has this rank's codec state too.

        With `all_ranks` it is collective and has every rank's, so that one rank can save for all.
        """
        saved = super().state_dict(*arguments, **keywords)
        if codecs := self._gradients.state_dict(all_ranks):
            saved[CODEC_STATE] = codecs
        return saved

    def load_state_dict(self, state_dict: Mapping[str, Any], *more: Any, **keywords: Any) -> None:
        """It does not communicate. Codec state is restored in the next step."""
        own = {key: value for key, value in state_dict.items() if key != CODEC_STATE}
        super().load_state_dict(own, *more, **keywords)
        if CODEC_STATE in state_dict and self.process_set.included():
            self._gradients.codecs.loaded = state_dict[CODEC_STATE]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        it = self._gradients
        labels = list(it.labels().items())
        settings = it.how, it.passes, it.groups, it.sparse_as_dense
        return _wrap, (self._plain, labels, *settings, it.state_dict(all_ranks=False))

    def _adopt(self) -> None:
        self._gradients.adopt()

    def _restore_codecs(self, ranks: ProcessSet) -> None:
        """Collective over `ranks`."""
        if ranks.number() in (0, self.process_set.number()):
            self._gradients.restore_together()

    def _step(self, *arguments: Any, **keywords: Any) -> Any:
        closure = arguments[0] if arguments else keywords.get("closure")
        if not self._skips_synchronize and not callable(closure):
            self._synchronize_for_step()
        elif not self._skips_synchronize:
            if self._gradients.has_started():
                self.synchronize()
            if arguments:
                arguments = (self._synchronizing(arguments[0]), *arguments[1:])
            else:
                keywords["closure"] = self._synchronizing(keywords["closure"])
        loss = super().step(*arguments, **keywords)
        self._forget_results()
        return loss

    @_disable_dynamo
    def _synchronize_for_step(self) -> None:
        """After `synchronize` the script may have skipped a step, and put this rank's next
        gradients in `.grad`. Nothing tells that from clipping, so they are reduced in any case."""
        if self._gradients.is_reduced() and not (self._check and self._check.has_reduced):
            warnings.warn(
                "step() after synchronize() reduces the gradients a second time: call it within "
                "optimizer.skip_synchronize()",
                stacklevel=2,
            )
        self.synchronize()

    def _is_reduced_for_scaler(self) -> bool:
        check, results = self._check, self._gradients.results
        return bool(check and check.has_reduced and check.is_current() and results is not None)

    @_disable_dynamo
    def _forget_results(self) -> None:
        self._gradients.forget_results()

    def _synchronizing(self, closure: Closure) -> Closure:
        def evaluate() -> Any:
            it = self._gradients
            before = it.results
            loss = closure()
            # It may have left the results as they were, or have synchronized.
            if it.results is None or (it.results is before and it.has_other_results()):
                self.synchronize()
            if isinstance(self, torch.optim.LBFGS) and self.process_set.included():
                # It branches on the loss, and all ranks must branch alike.
                how = Reduction(self.op, process_set=self.process_set)
                return how.allreduce(torch.as_tensor(loss), None).wait()
            return loss

        return evaluate

    def _around_unscale(self, scaler: GradScaler, check: Callable[[], Overflows]) -> Overflows:
        """A GradScaler unscales the gradients in place, so their calls must have ended."""
        if not (self._check and self._check.is_current()):
            must_reduce = self._check is not None or not self._gradients.is_reduced()
            if must_reduce:
                self._gradients.finish()
            self._check = _Check(scaler, scaler._per_optimizer_states[id(self)], must_reduce)
        flags = self._shared(check())
        self._gradients.codecs.note_unscale(scaler, flags)
        return flags

    def _shared(self, flags: Overflows) -> Overflows:
        """All ranks must skip the same steps, whatever gradients the scaler has seen."""
        if self.process_set.included():
            how = Reduction(Op.SUM, process_set=self.process_set)
            anywhere = how.allreduce(torch.tensor(overflowed(flags), device="cpu"), None).wait()
            for flag in flags.values():
                flag.fill_(bool(anywhere))
        return flags


class _Adasum(Distributed):
    """Each rank steps on its own gradients, and Adasum combines the moves."""

    __slots__ = ()

    def synchronize(self) -> None:
        pass

    def _adopt(self) -> None:
        pass

    def _step(self, *arguments: Any, **keywords: Any) -> Any:
        how, number = self._gradients.how, self.process_set.number()
        labels = self._gradients.labels()
        names = {p: call_name(p, label, number) for p, label in labels.items() if p.requires_grad}
        origins = {parameter: parameter.detach().clone() for parameter in names}

        @torch.no_grad()
        def combine(*_: Any) -> None:
            starts = (functools.partial(how.allreduce_, p - origins[p], names[p]) for p in origins)
            for (parameter, origin), move in zip(
                origins.items(), together(starts).wait(), strict=True
            ):
                torch.add(origin, move, out=parameter)
            origins.clear()

        # The script's hooks must see the combined step, so this one goes ahead of them.
        hooks = vars(self).get("_optimizer_step_post_hooks", {})
        self._optimizer_step_post_hooks = {-1: combine, **hooks}
        try:
            loss = super(Distributed, self).step(*arguments, **keywords)
        finally:
            self._optimizer_step_post_hooks = hooks
        combine()  # for a class whose step runs no hooks
        return loss

    def _around_unscale(self, scaler: GradScaler, check: Callable[[], Overflows]) -> Overflows:
        return self._shared(check())


def _wrap(
    plain: Optimizer,
    given: Iterable[tuple[Tensor, str]],
    how: Reduction,
    passes: int,
    groups: Sequence[Sequence[Tensor]],
    sparse_as_dense: bool,
    codec_state: Mapping[str, Any] | None = None,
) -> Distributed:
    def parameters() -> list[Tensor]:
        return parameters_of(plain) if how.process_set.included() else []

    front = _Adasum if how.op == Op.ADASUM and how.process_set.size() != 1 else Distributed
    made: Distributed = object.__new__(type(type(plain).__name__, (front, type(plain)), {}))
    made.__dict__ = vars(plain)
    made._plain, made._replaced_step = plain, None
    made._skips_synchronize, made._check = False, None
    made._gradients = Gradients(how, passes, groups, sparse_as_dense, parameters, dict(given))
    made._gradients.codecs.loaded = codec_state
    made._adopt()
    return made


def _checked_passes(passes: int) -> int:
    if not isinstance(passes, int) or passes < 1:
        raise ArgumentError(f"backward_passes_per_step must be 1 or more, not {passes!r}")
    return passes


def _checked_labels(
    named_parameters: Iterable[tuple[str, Tensor]], parameters: list[Tensor]
) -> dict[Tensor, str]:
    pairs = list(named_parameters)
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise ArgumentError("named_parameters must hold pairs, as model.named_parameters() does")
    counts = collections.Counter(label for label, _ in pairs)
    if repeated := [label for label, count in counts.items() if count > 1]:
        raise ArgumentError(f"named_parameters repeats the names {repeated}")
    labels = {parameter: label for label, parameter in pairs}
    if missing := [index for index, parameter in enumerate(parameters) if parameter not in labels]:
        raise ArgumentError(f"named_parameters lacks the optimiser's parameters {missing}")
    return labels


def _checked_groups(
    groups: int | Sequence[Sequence[Tensor]] | None, parameters: list[Tensor]
) -> Sequence[Sequence[Tensor]]:
    if groups is None:
        return []
    if isinstance(groups, int) and groups >= 0:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        count = len(trained)
        return [trained[count * at // groups : count * (at + 1) // groups] for at in range(groups)]
    if isinstance(groups, list | tuple) and all(isinstance(it, list | tuple) for it in groups):
        members = [parameter for group in groups for parameter in group]
        if all(isinstance(it, Tensor) for it in members) and len(set(members)) == len(members):
            return groups
    raise ArgumentError("groups must be a count, or lists of parameters that do not overlap")


def DistributedOptimizer(
    optimizer: Optimizer,
    named_parameters: Iterable[tuple[str, Tensor]] | None = None,
    compression: Compressor | str = Compression.none,
    backward_passes_per_step: int = 1,
    op: Op = Op.AVERAGE,
    gradient_predivide_factor: float = 1.0,
    num_groups: int = 0,
    groups: int | Sequence[Sequence[Tensor]] | None = None,
    sparse_as_dense: bool = False,
    process_set: ProcessSet = global_process_set,
) -> Distributed:
    """An optimiser of the same class, with the same state, that steps on all ranks' gradients.

    named_parameters: names the calls, for errors, the timeline and codec state.
    backward_passes_per_step: how many passes add up in `.grad` before it is sent.
    op: Average, Sum, or Adasum, which combines the steps instead of the gradients.
    gradient_predivide_factor: divides each gradient before an average, and multiplies the result.
    groups: gradients that wait for each other and start together: lists, or how many runs to cut.
    num_groups: an older name for that count.
    sparse_as_dense: sends sparse gradients as dense ones, which a codec can compress.
    process_set: the ranks that train together. On others, the optimiser works alone.
    """
    if not isinstance(optimizer, Optimizer) or isinstance(optimizer, Distributed):
        raise ArgumentError(f"expected a plain torch optimiser, not {optimizer!r}")
    factor = gradient_predivide_factor
    if factor != 1 and (op != Op.AVERAGE or factor == 0):
        raise ArgumentError("gradient_predivide_factor needs op=Average, and cannot be 0")
    process_set.number()
    if codec := split(compression)[1]:
        check_codec(codec)
    parameters = parameters_of(optimizer)
    labels = {} if named_parameters is None else _checked_labels(named_parameters, parameters)
    made = _wrap(
        optimizer,
        labels.items(),
        Reduction(Op(op), 1 / factor, factor, process_set, compression),
        _checked_passes(backward_passes_per_step),
        _checked_groups(num_groups if groups is None else groups, parameters),
        sparse_as_dense,
    )
    # A copy takes its names only when it is first used, since one rank alone may make it.
    made._gradients.name_all()
    return made
