"""DiLoCo, for links of about 100 Mbit/s: the ranks train apart, and meet every few dozen steps.

    torchrun --nnodes 2 ... examples/diloco.py [--codec C] [--local-steps 30] [--rounds 10]

Each rank takes local steps with AdamW. How far its weights have moved is its *outer gradient*. The
ranks average those, and an outer optimiser applies the result to the weights that they started from.
The codec has feedback, so whatever it drops from one round is sent in a later one.

The method is that of Douillard et al., "DiLoCo: Distributed Low-Communication Training of Language
Models" (2023). The model here predicts the next byte of Python's built-in help.
"""

import argparse
from pydoc_data.topics import topics

import halved.torch as hvd
import torch
from halved import stats
from torch import Tensor, nn

CONTEXT = 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--codec", default="q4,feedback=1")
parser.add_argument("--local-steps", type=int, default=30)
parser.add_argument("--rounds", type=int, default=10)
given = parser.parse_args()

hvd.init()
text = torch.tensor(list(" ".join(" ".join(topics.values()).split()).encode()))
passages = text.unfold(0, CONTEXT + 1, 1)
held_out, training = passages[:4096], passages[4096 + CONTEXT :]

torch.manual_seed(0)  # the same first weights on all ranks
model = nn.Sequential(
    nn.Embedding(256, 32),
    nn.Flatten(),
    nn.Linear(CONTEXT * 32, 512),
    nn.GELU(),
    nn.Linear(512, 256),
)
shared = {name: local.detach().clone() for name, local in model.named_parameters()}
inner = torch.optim.AdamW(model.parameters(), 2e-3)
outer = torch.optim.SGD(shared.values(), 0.7, momentum=0.9, nesterov=True)


def loss_on(batch: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(batch[:, :-1]), batch[:, -1])


def train_locally() -> None:
    for _ in range(given.local_steps):
        inner.zero_grad()
        torch.autograd.backward(loss_on(training[torch.randint(len(training), (128,))]))
        inner.step()


@torch.no_grad()
def take_outer_step() -> None:
    # Each name keeps a residual of its own.
    calls = {
        name: hvd.allreduce_async(shared[name] - local, name=name, compression=given.codec)
        for name, local in model.named_parameters()
    }
    for name, call in calls.items():
        shared[name].grad = hvd.synchronize(call)
    outer.step()
    model.load_state_dict(shared)


torch.manual_seed(1 + hvd.rank())
for done in range(1, given.rounds + 1):
    train_locally()
    take_outer_step()
    if hvd.rank() == 0:
        sent = stats().wire_bytes / 1e6
        print(f"round {done}: held-out loss {loss_on(held_out).item():.3f}, {sent:.2f} MB sent")
