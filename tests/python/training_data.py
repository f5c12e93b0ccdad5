"""Writes made-up data under a folder, in the formats that perf/compare_training.py reads."""

import gzip
import struct
import sys
from pathlib import Path

from training.method import DATA_FILES

images = struct.pack(">4I", 0x803, 64, 28, 28) + bytes(range(256)) * 196
labels = struct.pack(">2I", 0x801, 64) + bytes([3]) * 64
text = b"the quick brown fox jumps over the lazy dog " * 100
names = DATA_FILES["transformer"].paths + DATA_FILES["convnet"].paths
for name, content in zip(names, [text, images, labels, images, labels], strict=True):
    path = Path(sys.argv[1], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content))
