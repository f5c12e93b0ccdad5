"""A script that goes on from its checkpoint with whatever ranks there are: elastic.py FOLDER [VICTIM]

In the middle of a backward pass, the victim's host loses both its worker and its torchrun.
"""

import os
import signal
import sys
from pathlib import Path

import halved.torch
import torch
import torch.distributed as dist
from job import inputs, loss_on, network, report_weights, say
from torch.nn.parallel import DistributedDataParallel

STEPS, BATCH, BETWEEN_SAVES, FATAL_STEP = 60, 48, 10, 25
folder, victim = Path(sys.argv[1]), sys.argv[2:]


def die(_):
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


dist.init_process_group("halved")
rank, size = dist.get_rank(), dist.get_world_size()
model = DistributedDataParallel(network(), bucket_cap_mb=0.5)
hook = halved.torch.register(model, "q2")
optimizer = torch.optim.Adam(model.parameters(), 1e-3)
if (folder / "checkpoint.pt").exists():
    saved = torch.load(folder / "checkpoint.pt")
    for name, part in {"model": model, "optimizer": optimizer, "hook": hook}.items():
        part.load_state_dict(saved[name])
residual = halved.stats_of().residual_norm
say(f"rank {rank} of {size} starts at step {hook.step}, {'with' if residual else 'without'} state")

for step in range(hook.step, STEPS):
    if step == FATAL_STEP and victim == [os.environ["NODE_RANK"]]:
        say(f"rank {rank} is the victim")
        model.module[0].weight.register_hook(die)
    optimizer.zero_grad()
    loss_on(model, inputs(BATCH, step)[rank::size]).backward()
    optimizer.step()
    if hook.step % BETWEEN_SAVES == 0:
        saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        saved["hook"] = hook.state_dict(all_ranks=True)
        if rank == 0:
            torch.save(saved, folder / "partial")
            (folder / "partial").replace(folder / "checkpoint.pt")

report_weights(model)
if rank == 0:
    say(f"held-out loss {loss_on(model.module, inputs(4096, STEPS)).item():.6f}")
dist.destroy_process_group()
