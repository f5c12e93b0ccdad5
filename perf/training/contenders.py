"""The ways of averaging gradients. Gloo is the main backend of each."""

from collections import Counter

import halved.torch
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook import PowerSGDState, powerSGD_hook
from torch.nn.parallel import DistributedDataParallel

from training.method import FP16, POWERSGD, codec_of, powersgd_start

IDLE = "no averaging"
ONE_BUCKET_MB = 1000


class Contender:
    def __init__(self, name: str, network: nn.Module, steps: int) -> None:
        # PowerSGD's callbacks start collectives and wait for them on Gloo's threads, so those of
        # two buckets could come in different orders on two ranks.
        bucket_mb = ONE_BUCKET_MB if name in POWERSGD else None
        self.model = DistributedDataParallel(network, bucket_cap_mb=bucket_mb)
        codec = codec_of(name)
        self.hook = halved.torch.register(self.model, codec) if codec else None
        if name == FP16:
            self.model.register_comm_hook(None, fp16_compress_hook)
        elif name in POWERSGD:
            state = PowerSGDState(None, POWERSGD[name], start_powerSGD_iter=powersgd_start(steps))
            self.model.register_comm_hook(state, powerSGD_hook)
        elif name == IDLE:
            self.model.register_comm_hook(None, noop_hook)

    def codecs(self) -> Counter[str]:
        """How many values each of Halved's codecs really averaged in the latest step."""
        values: Counter[str] = Counter()
        if not self.hook:
            return values
        for parameter in self.model.parameters():
            call = halved.stats_of(self.hook.name_of(parameter))
            notes = filter(None, [call.bypassed, call.refined, call.algorithm == "swap" and "swap"])
            values[call.codec + "".join(f" ({note})" for note in notes)] += parameter.numel()
        return values
