"""A DDP script whose gradients travel at 4 bits a value: mpirun -np 2 python examples/ddp.py"""

import halved.torch
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("halved")
layers = nn.Sequential(nn.Linear(64, 2048), nn.ReLU(), nn.Linear(2048, 64))
model = nn.parallel.DistributedDataParallel(layers)
hook = halved.torch.register(model, codec="q4")
optimizer = torch.optim.Adam(model.parameters(), 2e-3)

torch.manual_seed(dist.get_rank())
for step in range(101):
    x = torch.randn(64, 64)
    loss = (model(x) - x.flip(1)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 25 == 0 and dist.get_rank() == 0:
        print(f"step {step}: loss {loss.item():.4f}")

if dist.get_rank() == 0:
    report = halved.stats_of(hook.name_of(next(layers.parameters())))
    print(f"the first layer's codec: {report.bypassed or report.codec}")
dist.destroy_process_group()
