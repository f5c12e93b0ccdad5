"""What `compression=` takes: Halved's codecs, or a script's own pair of transforms."""

from typing import Any

from torch import Tensor


class Compressor:
    """Transforms a tensor before it is reduced, and the result afterwards. This one does nothing.

    Any object with these two methods will do.
    """

    @staticmethod
    def compress(tensor: Tensor) -> tuple[Tensor, Any]:
        """Gives what is to be reduced, and whatever `decompress` needs to know."""
        return tensor, None

    @staticmethod
    def decompress(tensor: Tensor, ctx: Any) -> Tensor:
        return tensor


class Codec(Compressor):
    """A codec, such as "topk:0.01", or with None that of HVD_CODEC. It runs inside the call."""

    def __init__(self, codec: str | None) -> None:
        self.codec = codec

    def __repr__(self) -> str:
        return f"Compression.codec({self.codec!r})"


class _Half(Codec):
    """The casts are for scripts that call them; a collective runs the codec instead."""

    @staticmethod
    def compress(tensor: Tensor) -> tuple[Tensor, Any]:
        return tensor.half() if tensor.is_floating_point() else tensor, tensor.dtype

    @staticmethod
    def decompress(tensor: Tensor, ctx: Any) -> Tensor:
        return tensor.to(dtype=ctx)


class Compression:
    """The usual choices. `Compression.codec(text)`, or the text alone, gives any other."""

    codec = Codec
    none = Codec(None)
    exact = Codec("none")
    fp16 = _Half("fp16")
    bf16 = Codec("bf16")
    lossless = Codec("lossless")
    q1, q2, q3, q4, q5, q6, q7, q8 = (Codec(f"q{bits}") for bits in range(1, 9))


def split(compression: Compressor | str) -> tuple[Compressor, str | None]:
    """The transforms to run in Python, and the codec to run in the library."""
    if isinstance(compression, str):
        return Compressor(), compression
    if isinstance(compression, Codec):
        return Compressor(), compression.codec
    if not (hasattr(compression, "compress") and hasattr(compression, "decompress")):
        raise TypeError(f"expected a codec or a compressor, not {compression!r}")
    return compression, "none"
