"""Splits a backward pass at the moment when its last gradient has been computed."""

from time import perf_counter

from torch import Tensor, nn


class BackwardStopwatch:
    def __init__(self, network: nn.Module) -> None:
        self.last_gradient = 0.0
        for parameter in network.parameters():
            # These hooks run just before DDP's own.
            parameter.register_post_accumulate_grad_hook(self.note)  # type: ignore[no-untyped-call]

    def note(self, _: Tensor) -> None:
        self.last_gradient = perf_counter()

    def backward(self, loss: Tensor) -> tuple[float, float]:
        """The times at which the gradients were computed, and at which they were averaged."""
        loss.backward()  # type: ignore[no-untyped-call]
        return self.last_gradient, perf_counter()
