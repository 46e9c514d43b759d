"""Reading many texts with almost no padding: they lie end to end, and each attends to itself.

This runs outside `jit`, so one compiled layer serves every layer.
"""

import bisect
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Float

from jaxgen.models.transformer.model import Transformer

_PACK = 256  # tokens: enough for efficient products, and few enough for cheap attention
_STEP = 64

Texts = Sequence[Sequence[int]]


def encode_texts(model: Transformer, texts: Texts) -> list[Float[np.ndarray, "*parts tokens size"]]:
    """What `model.encode` gives for each text."""
    found: dict[int, np.ndarray] = {}
    for size, parts in _packs(list(map(len, texts))):
        tokens, positions, owners = (np.full(size, fill, np.int32) for fill in (-1, 0, -1))
        for index, part in parts.items():
            tokens[part], owners[part] = texts[index], index
            positions[part] = np.arange(len(texts[index]))
        encoding = np.asarray(model.encode(*jax.device_put((tokens, positions, owners))))
        found |= {index: encoding[..., part, :] for index, part in parts.items()}
    return [found[index] for index in range(len(texts))]


def _packs(lengths: Sequence[int]) -> Iterator[tuple[int, dict[int, slice]]]:
    """Each pack's size, and its texts' places. It takes the longest that fits, until none does."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        room, used, parts = max(_PACK, _rounded(lengths[waiting[-1]])), 0, {}
        while fitting := bisect.bisect_right(waiting, room - used, key=lengths.__getitem__):
            index = waiting.pop(fitting - 1)
            parts[index] = slice(used, used + lengths[index])
            used += lengths[index]
        yield _rounded(used), parts


def _rounded(tokens: int) -> int:
    """Up by an eighth at most, once long. Each size compiles a layer."""
    step = max(_STEP, 1 << max(tokens.bit_length() - 4, 0))
    return max(1, -(-tokens // step)) * step
