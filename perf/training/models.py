"""The networks, each with its data and its training settings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from training.data import (
    CONTEXT,
    Examples,
    dictionary_as_bytes,
    dictionary_as_tokens,
    fashion_mnist,
)
from training.method import PRETRAINED


class Pretrained(nn.Module):
    """Predicts each next token. It has no dropout, as is usual in so short a run."""

    def __init__(self) -> None:
        from transformers import AutoModelForCausalLM, logging

        super().__init__()
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self.model = AutoModelForCausalLM.from_pretrained(PRETRAINED)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.model(tokens, use_cache=False).logits
        return logits


class Transformer(nn.Module):
    """Predicts each next byte. Positions are ALiBi's biases: learnt ones leave the loss on a plateau,
    and chance then decides how far a short run gets."""

    def __init__(self, width: int = 128, layers: int = 2, heads: int = 4) -> None:
        super().__init__()
        self.byte = nn.Embedding(256, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 4 * width, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))
        distance = torch.arange(CONTEXT)[:, None] - torch.arange(CONTEXT)
        slopes = 0.5 ** torch.arange(heads).view(-1, 1, 1)
        # Not a buffer, which DDP would broadcast in every step.
        self.biases = (-slopes * distance).masked_fill(distance < 0, -torch.inf)
        # This path of PyTorch's, for inference, takes every bias for a mask.
        torch.backends.mha.set_fastpath_enabled(False)

    def forward(self, text: Tensor) -> Tensor:
        x, biases = self.byte(text), self.biases.repeat(len(text), 1, 1)
        for layer in self.layers:
            x = layer(x, biases)
        logits: Tensor = self.head(x)
        return logits


class ConvNet(nn.Module):
    """Sorts 28 × 28 grey images into 10 classes."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *self.stage(1, 32),
            *self.stage(32, 64),
            nn.Flatten(),
            nn.Linear(64 * 7 * 7, 128),
            nn.ReLU(),
            nn.Linear(128, 10),
        )

    @staticmethod
    def stage(channels: int, filters: int) -> list[nn.Module]:
        return [nn.Conv2d(channels, filters, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.layers(images.unsqueeze(1) / 127.5 - 1)
        return logits


@dataclass(frozen=True)
class Task:
    network: Callable[[], nn.Module]
    data: Callable[[Path], tuple[Examples, Examples]]
    batch: int  # of one rank
    learning_rate: float
    last_rate: float = 0.1  # as a share of that


TASKS = {
    "distilgpt2": Task(Pretrained, dictionary_as_tokens, batch=4, learning_rate=5e-5, last_rate=1),
    "transformer": Task(Transformer, dictionary_as_bytes, batch=8, learning_rate=3e-3),
    "convnet": Task(ConvNet, fashion_mnist, batch=32, learning_rate=2e-3),
}
