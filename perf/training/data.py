"""The data sets, as Debian's packages lay them out. Each gives examples and their answers."""

import gzip
import struct
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from training.method import DATA_FILES, DICTIONARY, PRETRAINED

CONTEXT = 64
VALIDATION_PASSAGES = 256
VALIDATION_IMAGES = 2000


@dataclass(frozen=True)
class Examples:
    inputs: Tensor
    answers: Tensor

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, which: Tensor | slice) -> "Examples":
        return Examples(self.inputs[which], self.answers[which])


def as_tensor(raw: bytes) -> Tensor:
    return torch.frombuffer(bytearray(raw), dtype=torch.uint8)


def passages(text: Tensor, stride: int) -> Examples:
    windows = text.unfold(0, CONTEXT + 1, stride)
    return Examples(windows[:, :-1], windows[:, 1:])


def split(text: Tensor, held_out: int) -> tuple[Examples, Examples]:
    """Each token's answer is the next. The last tenth of the text is kept for validation."""
    cut = len(text) * 9 // 10
    stride = max(CONTEXT, (len(text) - cut - CONTEXT) // held_out)
    return passages(text[:cut], 1), passages(text[cut:], stride)[:held_out]


def dictionary(root: Path) -> bytes:
    (path,) = DICTIONARY.paths
    return b" ".join(gzip.decompress((root / path).read_bytes()).split())


def dictionary_as_bytes(root: Path) -> tuple[Examples, Examples]:
    return split(as_tensor(dictionary(root)).long(), VALIDATION_PASSAGES)


def dictionary_as_tokens(root: Path) -> tuple[Examples, Examples]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED)
    tokens = tokenizer.encode(dictionary(root).decode(errors="replace"), verbose=False)
    return split(torch.tensor(tokens), VALIDATION_PASSAGES // 8)


def read_idx(path: Path) -> Tensor:
    raw = gzip.decompress(path.read_bytes())
    dimensions = raw[3]
    shape = struct.unpack_from(f">{dimensions}I", raw, 4)
    return as_tensor(raw[4 + 4 * dimensions :]).view(shape)


def fashion_mnist(root: Path) -> tuple[Examples, Examples]:
    images, labels, test_images, test_labels = (
        read_idx(root / path) for path in DATA_FILES["convnet"].paths
    )
    validation = Examples(test_images, test_labels.long())[:VALIDATION_IMAGES]
    return Examples(images, labels.long()), validation
