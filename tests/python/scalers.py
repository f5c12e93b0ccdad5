"""Loss scalers other than PyTorch's own. They take gradients on the CPU."""

import torch
from torch.amp import GradScaler


def unscale(optimizer, factor):
    """Gives whether a gradient overflowed, as a GradScaler's flag."""
    gradients = [
        p.grad for it in optimizer.param_groups for p in it["params"] if p.grad is not None
    ]
    for each in gradients:
        each.mul_(factor)
    return torch.tensor(float(not all(each.isfinite().all() for each in gradients)))


def scaler_subclasses():
    """They are made only now, after Halved has been imported."""

    class Replacing(GradScaler):
        def _unscale_grads_(self, optimizer, inv_scale, found_inf, allow_fp16):
            return {torch.device("cpu"): unscale(optimizer, inv_scale)}

    class Extending(GradScaler):
        def _unscale_grads_(self, optimizer, inv_scale, found_inf, allow_fp16):
            return super()._unscale_grads_(optimizer, inv_scale, found_inf, True)

    return Replacing, Extending


class Foreign:
    """It has a GradScaler's interface, but none of its code."""

    def __init__(self, device, scale, growth_interval):
        self._scale, self._interval, self._good_steps = scale, growth_interval, 0

    def is_enabled(self):
        return True

    def get_scale(self):
        return self._scale

    def state_dict(self):
        return {"scale": self._scale, "good_steps": self._good_steps}

    def scale(self, loss):
        return loss * self._scale

    def step(self, optimizer):
        self._overflowed = bool(unscale(optimizer, 1 / self._scale))
        if not self._overflowed:
            optimizer.step()

    def update(self):
        self._good_steps = 0 if self._overflowed else self._good_steps + 1
        self._scale *= 0.5 if self._overflowed else 1 if self._good_steps % self._interval else 2
