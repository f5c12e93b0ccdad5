"""What the tests of the DDP hook share."""

import io

import halved
import torch
from halved.torch import register
from replicas import (
    replicated,
)

STATEFUL = "topk:0.05"


def hooked(codec=STATEFUL, module=None, ddp=None, **options):
    model = replicated(module, **(ddp or {}))
    return model, register(model, codec, **options)


def report(hook, parameter):
    return halved.stats_of(hook.name_of(parameter), process_set=hook.process_set)


def through_a_file(saved):
    torch.save(saved, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))
