"""A plain script that spawns three ranks, of which two have models. It hooks two itself."""

import os
import socket
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from job import network, say, train
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel


def rank_main(rank, path):
    socket.setdefaulttimeout(60)
    dist.init_process_group("gloo", f"file://{path}", rank=rank, world_size=3)
    if not (fork := os.fork()):
        os._exit(0)
    os.waitpid(fork, 0)
    group = dist.new_group([0, 2])
    if rank != 1:
        train(DistributedDataParallel(network(), process_group=group), group=group)
        model = DistributedDataParallel(network(), process_group=group)
        with torch.no_grad():
            model(torch.ones(64))
        model.register_comm_hook(group, allreduce_hook)
        train(model, group=group)
        from halved.torch import register

        register(model := DistributedDataParallel(network(), process_group=group), "q4")
        train(model, group=group)
        # If DDP outlives its group, PyTorch ends Gloo's threads while it holds the GIL, and hangs
        # if one is still freeing a tensor.
        del model
    dist.destroy_process_group()


if __name__ == "__main__":
    say(f"{sys.argv[2:]}, unbuffered: {sys.stdout.write_through}")
    mp.spawn(rank_main, sys.argv[1:2], 3)
