"""A Transformer reads its sources before the search, where they need no padding and can be kept."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxgen.generation.batching import Chunk
from jaxgen.models.transformer.model import Transformer
from jaxgen.models.transformer.packing import encode_texts

GRID_BYTES = 2 << 30


class Encodings:
    """Keeps the first `room` bytes that it reads, for later calls with the same model.

    A grid passes over its sources in order, so dropping old ones for new would never save any work.
    """

    def __init__(self, room: int = 0) -> None:
        self._room, self._kept = room, dict[tuple[int, ...], np.ndarray]()

    def of(
        self, model: Any, chunk: Chunk, sources: Sequence[Sequence[int]]
    ) -> Float[np.ndarray, "size length *features"] | None:
        """None where the search should read them itself, as an accelerator does in one batch."""
        is_worthwhile = jax.default_backend() == "cpu" or self._room or self._kept
        if not (isinstance(model, Transformer) and is_worthwhile):
            return None
        texts = [tuple(sources[place]) for place in chunk.places]
        new = [text for text in dict.fromkeys(texts) if text not in self._kept]
        read = dict(zip(new, encode_texts(model, new), strict=True))
        for text, encoding in read.items():
            if encoding.nbytes <= self._room:
                self._kept[text], self._room = encoding.copy(), self._room - encoding.nbytes

        padded = np.zeros((chunk.size, chunk.length, *model.encoding_shape), np.float32)
        for row, text in zip(padded, texts, strict=False):
            row[: len(text)] = read[text] if text in read else self._kept[text]
        return padded
