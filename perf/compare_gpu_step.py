#!/usr/bin/env python3
"""Time a DDP step of a model of GPT-2's size with q4, against the same step over NCCL.

Start it once for each rank, as torchrun does. The two take their steps in turns, on random tokens and
under bfloat16 autocast. Without a GPU the rival is Gloo, and the figures mean nothing.
"""

import argparse
import copy
import os
import statistics
import time

import halved
import halved.torch
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

TARGET = 3
WARM_UP = 3  # steps; DDP rebuilds its buckets after the first
HEAD = 64


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, width // HEAD, 4 * width, 0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(layers)
            )
        )

    def forward(self, tokens: Tensor) -> Tensor:
        logits = self.layers(self.embedding(tokens)) @ self.embedding.weight.T
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.roll(-1, 1).flatten())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="to train on")
    parser.add_argument("--width", type=int, default=768, help=f"a multiple of {HEAD}")
    parser.add_argument("--layers", type=int, default=12, help="of the transformer")
    parser.add_argument("--words", type=int, default=50257, help="in its vocabulary")
    parser.add_argument("--tokens", type=int, default=512, help="in each of a rank's 4 sequences")
    parser.add_argument("--steps", type=int, default=10, help="timed, for each of the two")
    return parser.parse_args()


def step_seconds(model: nn.Module, optimizer: torch.optim.Optimizer, tokens: Tensor) -> float:
    dist.all_reduce(ready := tokens.new_zeros(1))
    ready.item()
    began = time.perf_counter()
    optimizer.zero_grad()
    with torch.autocast(tokens.device.type, torch.bfloat16):
        loss = model(tokens)
    loss.backward()
    optimizer.step()
    if not loss.isfinite():  # which also waits for the GPU
        raise SystemExit("the loss is not finite")
    return time.perf_counter() - began


def compare(given: argparse.Namespace) -> None:
    rival = "nccl" if given.device == "cuda" else "gloo"
    if given.device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    dist.init_process_group(rival)
    network = Transformer(given.width, given.layers, given.words).to(given.device)
    models = [DistributedDataParallel(copy.deepcopy(network)) for _ in range(2)]
    halved.torch.register(models[1], "q4")
    racers = [(model, torch.optim.AdamW(model.parameters(), 1e-4)) for model in models]

    torch.manual_seed(dist.get_rank())
    rounds = []
    for _ in range(WARM_UP + given.steps):
        tokens = torch.randint(given.words, (4, given.tokens), device=given.device)
        rounds.append([step_seconds(*racer, tokens) for racer in racers])
    theirs, ours = map(statistics.median, zip(*rounds[WARM_UP:], strict=True))
    if dist.get_rank() == 0:
        sent = halved.stats()
        print(
            f"DDP step of {sum(p.numel() for p in network.parameters()) / 1e6:.0f}M parameters: "
            f"{rival} {theirs * 1e3:.1f} ms, q4 {ours * 1e3:.1f} ms, "
            f"{theirs / ours:.2f} times as fast (target {TARGET}), "
            f"with {sent.wire_bytes / sent.raw_bytes:.3f} of the bytes"
        )
    dist.barrier()
    del models, racers  # PyTorch can hang if they outlive their group
    dist.destroy_process_group()


if __name__ == "__main__":
    compare(parse_arguments())
