"""A script in Horovod's manner, which learns to tell the inside of a ball from the outside.

mpirun -np 2 python examples/horovod_script.py [CODEC]
"""

import argparse

import halved.torch as hvd  # was: import horovod.torch as hvd
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("codec", nargs="?", default=hvd.Compression.none, help="such as q4")
given = parser.parse_args()

hvd.init()
torch.manual_seed(0)
points = torch.randn(4096, 3)
data = TensorDataset(points, (points.norm(dim=1) < 1.5).long())
sampler: DistributedSampler[int] = DistributedSampler(data, hvd.size(), hvd.rank())
loader = DataLoader(data, batch_size=64, sampler=sampler, num_workers=1)

torch.manual_seed(hvd.rank())
model = nn.Sequential(nn.Linear(3, 256), hvd.SyncBatchNorm(256), nn.ReLU(), nn.Linear(256, 2))
optimizer = hvd.DistributedOptimizer(
    torch.optim.Adam(model.parameters(), lr=0.02),
    named_parameters=model.named_parameters(),
    compression=given.codec,
)
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
hvd.broadcast_optimizer_state(optimizer, root_rank=0)

for epoch in range(5):
    sampler.set_epoch(epoch)
    right = torch.zeros(())
    for inputs, answers in loader:
        optimizer.zero_grad()
        scores = model(inputs)
        nn.functional.cross_entropy(scores, answers).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        right += (scores.argmax(1) == answers).sum()
    accuracy = hvd.allreduce(right / len(sampler), name="accuracy")
    if hvd.rank() == 0:
        print(f"epoch {epoch + 1}: {accuracy:.0%} right")
