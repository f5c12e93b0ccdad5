"""Horovod's DistributedOptimizer."""

import collections
import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim import Optimizer

from ..errors import ArgumentError
from ..library import Op
from ..options import check_codec
from .compression import Compression, Compressor, split
from .gradients import Gradients, call_name
from .pending import together
from .process_sets import ProcessSet, global_process_set
from .starts import Reduction

Closure = Callable[[], Any]


def _parameters(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class Distributed(Optimizer):
    """What DistributedOptimizer puts in front of the optimiser's own class."""

    op: Op
    process_set: ProcessSet
    _how: Reduction
    _given_labels: dict[Tensor, str]
    _gradients: Gradients
    _skips_synchronize = False

    @property
    def backward_passes_per_step(self) -> int:
        return self._gradients.passes

    @backward_passes_per_step.setter
    def backward_passes_per_step(self, passes: int) -> None:
        self.set_backward_passes_per_step(passes)

    def set_backward_passes_per_step(self, passes: int) -> None:
        self._gradients.passes = _checked_passes(passes)
        self._gradients.forget_passes()

    def synchronize(self) -> None:
        """Waits until `.grad` holds the reduced gradients, to clip or unscale them."""
        self._adopt()
        self._gradients.finish()

    @contextlib.contextmanager
    def skip_synchronize(self) -> Iterator[None]:
        """Within it, `step` takes the gradients as `synchronize` and the script have left them."""
        before, self._skips_synchronize = self._skips_synchronize, True
        try:
            yield
        finally:
            self._skips_synchronize = before

    def step(self, closure: Closure | None = None, **keywords: Any) -> Any:
        """Reduces the gradients, those of each call of the closure too, and steps."""
        if not self._skips_synchronize:
            if closure is None and not self._gradients.is_fresh:
                warnings.warn(
                    "step() after synchronize() reduces the gradients a second time: call it "
                    "within optimizer.skip_synchronize()",
                    stacklevel=2,
                )
            if closure is None or self._gradients.in_flight():
                self.synchronize()
            closure = closure and self._synchronizing(closure)
        loss = self._own_step(closure, **keywords)
        self._gradients.is_fresh = True
        return loss

    def zero_grad(self, *arguments: Any, **keywords: Any) -> None:
        if self._gradients.in_flight():
            raise AssertionError(
                "zero_grad() would clear gradients that are being reduced: after backward(), call "
                "step() or synchronize() first"
            )
        self._adopt()
        self._gradients.forget_passes()
        self._gradients.is_fresh = True
        super().zero_grad(*arguments, **keywords)

    def _own_step(self, closure: Closure | None, **keywords: Any) -> Any:
        return super().step(closure, **keywords)

    def _labels(self) -> dict[Tensor, str]:
        if not self.process_set.included():
            return {}
        return {
            parameter: self._given_labels.get(parameter, f"[{index}]")
            for index, parameter in enumerate(_parameters(self))
        }

    def _adopt(self) -> None:
        """Done at every step, since parameters may be added or unfrozen."""
        self._gradients.adopt(self._labels())

    def _synchronizing(self, closure: Closure) -> Closure:
        def evaluate() -> Any:
            loss = closure()
            if self._gradients.is_fresh:  # it may have made no pass, or have synchronized
                self.synchronize()
            if isinstance(self, torch.optim.LBFGS) and self.process_set.included():
                # It branches on the loss, and all ranks must branch alike.
                how = Reduction(self.op, process_set=self.process_set)
                return how.allreduce(torch.as_tensor(loss), None).wait()
            return loss

        return evaluate


class _Adasum(Distributed):
    """Each rank steps on its own gradients, and Adasum combines the moves."""

    def _adopt(self) -> None:
        pass

    def step(self, closure: Closure | None = None, **keywords: Any) -> Any:
        number = self.process_set.number()
        names = {p: call_name(p, it, number) for p, it in self._labels().items() if p.requires_grad}
        origins = {parameter: parameter.detach().clone() for parameter in names}
        loss = self._own_step(closure, **keywords)
        with torch.no_grad():
            moves = together(self._how.allreduce_(p - origins[p], names[p]) for p in names).wait()
            for (parameter, origin), move in zip(origins.items(), moves, strict=True):
                torch.add(origin, move, out=parameter)
        return loss


# Or torch wraps these too when it loads a state, and step hooks run twice.
cast(Any, Distributed.step).hooked = cast(Any, _Adasum.step).hooked = True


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
    parameters = _parameters(optimizer)
    labels = {} if named_parameters is None else _checked_labels(named_parameters, parameters)
    how = Reduction(Op(op), 1 / factor, factor, process_set, compression)
    gradients = Gradients(
        how,
        _checked_passes(backward_passes_per_step),
        _checked_groups(num_groups if groups is None else groups, parameters),
        sparse_as_dense,
    )

    front = _Adasum if op == Op.ADASUM and process_set.size() != 1 else Distributed
    made: Distributed = object.__new__(type(type(optimizer).__name__, (front, type(optimizer)), {}))
    vars(made).update(vars(optimizer))
    vars(made).pop("step", None)  # a scheduler's wrapper, which would step the original
    made.op, made.process_set = how.op, process_set
    made._how, made._given_labels, made._gradients = how, labels, gradients
    made._adopt()
    return made
