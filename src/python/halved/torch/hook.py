"""The DDP communication hook."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from .. import job
from ..handle import group
from .tensors import tensors


class Hook:
    def __init__(self, model: DistributedDataParallel, codec: str) -> None:
        self.codec = codec
        self.names = {p: name for name, p in model.module.named_parameters()}
        self.pending = []

    def reduce(self, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
        with group():
            handles = [
                tensors.allreduce_async(g, "average", out=g, name=self.names[p], codec=self.codec)
                for p, g in zip(bucket.parameters(), bucket.gradients())
            ]
        future = torch.futures.Future()
        self.pending.append((handles, future, bucket.buffer()))
        if bucket.is_last():
            pending, self.pending = self.pending, []
            for handles, each, buffer in pending:
                for handle in handles:
                    handle.wait()
                each.set_result(buffer)
        return future


def register(model: DistributedDataParallel, codec: str = "q4") -> Hook:
    """Has Halved average the model's gradients."""
    job.init()
    hook = Hook(model, codec)
    model.register_comm_hook(hook, Hook.reduce)
    return hook
