"""Safetensors files, read a block of rows at a time, so that loading holds each weight once."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgen.errors import InputError

_FLOATS = ("F32", "F16", "BF16", "F64")
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BLOCK = 1 << 21  # numbers that are mapped into memory at once
_TILE = 64  # rows that are transposed at once, so that they stay in the processor's cache
_ALIGNMENT = 64  # bytes; XLA takes over an array that starts on such a boundary, with no copy


class Tensor(NamedTuple):
    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: str

    def blocks(self) -> Iterator[np.ndarray]:
        """Mapped pages count as memory until their file is closed, so each block opens it anew."""
        import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
        from safetensors import safe_open

        if self.dtype not in _FLOATS:
            raise InputError(
                f"{self.path}: '{self.name}' is of type {self.dtype}, which is not supported. "
                "Use the model's weights in float32, float16 or bfloat16."
            )
        rows = max(1, _BLOCK // math.prod(self.shape[1:]))
        for start in range(0, self.shape[0], rows):
            with safe_open(self.path, framework="numpy") as file:
                block = file.get_slice(self.name)[start : min(start + rows, self.shape[0])]
            yield block

    def equals(self, other: "Tensor") -> bool:
        return self == other or (
            self.shape == other.shape and all(map(np.array_equal, self.blocks(), other.blocks()))
        )

    def read_into(self, room: Float[np.ndarray, "..."]) -> None:
        """`room` has the tensor's shape, and may be a transposed view."""
        start = 0
        for block in self.blocks():
            for tile in np.split(block, range(_TILE, len(block), _TILE)):
                room[start : start + len(tile)] = tile
                start += len(tile)


def list_tensors(paths: Sequence[Path]) -> dict[str, Tensor]:
    from safetensors import SafetensorError, safe_open

    tensors = {}
    for path in paths:
        try:
            with safe_open(path, framework="numpy") as file:
                for name in file.keys():  # noqa: SIM118  (it is no dictionary)
                    part = file.get_slice(name)
                    tensors[name] = Tensor(path, name, tuple(part.get_shape()), part.get_dtype())
        except SafetensorError as error:
            raise InputError(f"{path} is damaged: {error}. Fetch it again.") from None
    return tensors


def host_bytes() -> float:
    """The machine's memory, or its container's if that is less."""
    size = math.inf
    with suppress(AttributeError, ValueError):  # Windows has no such call.
        size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # With no limit, the file is absent or says "max".
        size = min(size, int(_CONTAINER_LIMIT.read_text()))
    return size


def aligned_zeros(shape: tuple[int, ...], dtype: str = "float32") -> Float[np.ndarray, "..."]:
    size = np.dtype(dtype).itemsize * math.prod(shape)
    room = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(dtype).reshape(shape)
