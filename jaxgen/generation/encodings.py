"""A Transformer reads its sources before the search, where they need no padding and can be kept."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxgen.decoding import platforms
from jaxgen.generation.batching import Chunk
from jaxgen.models.pretrained.tensors import aligned_zeros
from jaxgen.models.transformer.model import Transformer
from jaxgen.models.transformer.packing import encode_texts

GRID_BYTES = 2 << 30


class Encodings:
    """Keeps the first `room` bytes that it reads, for later calls.

    A grid passes over its sources in order, so dropping old ones for new would never save any work.
    """

    def __init__(self, model: Any, room: int) -> None:
        # An accelerator reads a padded batch sooner than it could fetch the encodings.
        is_worthwhile = room or platforms.current().is_host
        self._model = model if isinstance(model, Transformer) and is_worthwhile else None
        self._shape = self._model.encoding_shape if self._model else ()
        self._room, self._lock = room, threading.Lock()
        self._kept: dict[tuple[int, ...], np.ndarray] = {}

    @property
    def token_bytes(self) -> int:
        return 4 * math.prod(self._shape)

    def of(
        self, chunk: Chunk, sources: Sequence[Sequence[int]]
    ) -> Float[np.ndarray, "rows *parts length size"] | None:
        """None if the search should read the sources itself."""
        if self._model is None:
            return None
        texts = [tuple(sources[place]) for place in chunk.places]
        new = [text for text in dict.fromkeys(texts) if text not in self._kept]
        read = dict(zip(new, encode_texts(self._model, new), strict=True))
        with self._lock:
            for text, encoding in read.items():
                if encoding.nbytes <= self._room:
                    self._kept[text], self._room = encoding.copy(), self._room - encoding.nbytes

        *parts, size = self._shape
        padded = aligned_zeros((chunk.size, *parts, chunk.length, size))
        for row, text in zip(padded, texts, strict=False):
            row[..., : len(text), :] = read[text] if text in read else self._kept[text]
        return padded
