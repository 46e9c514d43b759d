"""Reading many texts with almost no padding: they lie end to end, and each attends to itself.

This runs outside `jit`, so one compiled layer serves every layer.
"""

import bisect
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Float

from jaxgen.models.transformer.attention import KeysAndValues
from jaxgen.models.transformer.model import Transformer

_PACK = 256  # tokens: enough for efficient products, and few enough for cheap attention
_STEP = 64

Texts = Sequence[Sequence[int]]


def encode_texts(model: Transformer, texts: Texts) -> list[Float[np.ndarray, "tokens width"]]:
    """The last layer's vector for each token of each text."""
    found = {index: hidden[part] for index, part, (hidden, _) in _read(model, texts)}
    return [found[index] for index in range(len(texts))]


def remember(model: Transformer, texts: Texts) -> Iterator[tuple[int, list[KeysAndValues]]]:
    """Each text's index, and its keys and values for each of the decoder's layers."""
    for index, part, (_, layers) in _read(model, texts):
        yield index, [KeysAndValues(keys[..., part], values[:, part]) for keys, values in layers]


def _read(model: Transformer, texts: Texts) -> Iterator[tuple[int, slice, tuple]]:
    for size, parts in _packs(list(map(len, texts))):
        tokens, positions, owners = np.zeros((3, size), np.int32) - np.int32([[1], [0], [1]])
        for index, part in parts.items():
            tokens[part], owners[part] = texts[index], index
            positions[part] = np.arange(len(texts[index]))
        found = jax.tree.map(np.asarray, model.read(tokens, positions, owners))
        for index, part in parts.items():
            yield index, part, found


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
