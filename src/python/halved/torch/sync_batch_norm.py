"""Batch normalisation over the batches of all ranks."""

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from ..errors import ArgumentError
from ..library import Op
from . import basics
from .compression import Compression
from .differentiable import allreduce


class SyncBatchNorm(_BatchNorm):
    """Takes the place of BatchNorm1d, 2d or 3d. Batches may differ in size, or be empty."""

    def _check_input_dim(self, input: Tensor) -> None:
        if input.dim() < 2 or input.shape[1] != self.num_features:
            raise ArgumentError(
                f"expected the shape (N, {self.num_features}, ...), not {tuple(input.shape)}"
            )

    def forward(self, input: Tensor) -> Tensor:
        if (not self.training and self.running_mean is not None) or basics.size() == 1:
            return super().forward(input)
        self._check_input_dim(input)
        others = [0, *range(2, input.dim())]
        by_channel = (-1, *[1] * (input.dim() - 2))
        values = input.to(torch.promote_types(input.dtype, torch.float32))

        # Moments about the rank's own mean, joined in float64, keep a small variance of a large mean.
        own_count = input.numel() // self.num_features
        own_mean = values.sum(others) / max(own_count, 1)
        centred = values - own_mean.view(by_channel)
        spread, centre = (centred * centred).sum(others).double(), own_mean.double()
        moments = [torch.ones_like(centre), centre, centre * centre]
        own = torch.stack(moments) * own_count
        own[2] += spread
        count, total, squares = allreduce(own, op=Op.SUM, compression=Compression.exact)
        mean = total / count
        variance = (squares / count - mean * mean).clamp_min(0)
        if self.training:
            self._track(count, mean, variance)

        scale = torch.rsqrt(variance + self.eps)
        if self.weight is not None:
            scale = scale * self.weight
        shift = (centre - mean) * scale
        if self.bias is not None:
            shift = shift + self.bias
        scale, shift = (each.to(values.dtype).view(by_channel) for each in (scale, shift))
        return torch.addcmul(shift, centred, scale).to(input.dtype)

    @torch.no_grad()
    def _track(self, count: Tensor, mean: Tensor, variance: Tensor) -> None:
        if count[0] < 2:
            raise ArgumentError("training needs more than one value of each channel over all ranks")
        batches, means, variances = self.num_batches_tracked, self.running_mean, self.running_var
        if not self.track_running_stats or batches is None or means is None or variances is None:
            return
        batches += 1
        weight = 1 / batches.item() if self.momentum is None else self.momentum
        means.lerp_(mean.to(means.dtype), weight)
        variances.lerp_((variance * count / (count - 1)).to(variances.dtype), weight)
