"""Processors that look only at the tokens of the hypothesis."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxgen.decoding.part import DecodingError, integer, is_concrete, number
from jaxgen.decoding.processors.base import Example, History, Mask, Processor, Scores

Forbidden = Bool[Array, " vocab"]


class BannedTokens(Mask):
    """Never produce any of these tokens."""

    tokens: Int[ArrayLike, " banned"]

    def __init__(self, tokens: Sequence[int] | Int[ArrayLike, " banned"]) -> None:
        self._set("tokens", _token_ids(tokens, low=0))

    def forbidden(self, memory: None, state: None, history: History, vocab: int) -> Forbidden:
        return jnp.zeros(vocab, bool).at[self.tokens].set(True, mode="drop")


class MinLength(Mask):
    """Produce at least `length` tokens before the end token, unless the limit comes first."""

    length: int = integer(low=0, static=False)

    def forbidden(self, memory: None, state: None, history: History, vocab: int) -> Forbidden:
        too_soon = history.length < jnp.minimum(self.length, history.limit - 1)
        return too_soon & (jnp.arange(vocab) == history.eos_id)


class NoRepeatedNgrams(Mask):
    """Never produce the same `size` tokens in a row twice."""

    size: int = integer(high=64)

    def forbidden(self, memory: None, state: None, history: History, vocab: int) -> Forbidden:
        tokens, length = history.tokens, history.length
        places, back = jnp.arange(tokens.size), jnp.arange(1, self.size)
        follows_same = (tokens[places[:, None] - back] == tokens[length - back]).all(axis=1)
        return _among(tokens, follows_same & (places >= self.size - 1) & (places < length), vocab)


class ForcedPrefix(Mask):
    """Begin with these tokens: one row for all examples, or one for each, padded with -1."""

    tokens: Int[ArrayLike, "*batch prefix"]

    def __init__(self, tokens: Sequence | Int[ArrayLike, "*batch prefix"]) -> None:
        self._set("tokens", _token_ids(tokens, low=-1))

    def start(self, example: Example) -> tuple[Int[Array, " prefix"], None]:
        tokens = jnp.asarray(self.tokens)
        return jnp.append(example.own_row(tokens) if tokens.ndim == 2 else tokens, -1), None

    def forbidden(self, memory: Array, state: None, history: History, vocab: int) -> Forbidden:
        wanted = memory[jnp.minimum(history.length, memory.size - 1)]
        return (wanted >= 0) & (jnp.arange(vocab) != wanted)


class RepetitionPenalty(Processor):
    """Multiply the log-probability of every token already used by `penalty`."""

    penalty: float = number(low=1, high=1e6)

    @property
    def max_gain(self) -> float:
        return 0.0

    def apply(
        self, memory: None, state: None, history: History, scores: Scores
    ) -> tuple[Scores, None]:
        used = _among(history.tokens, jnp.arange(history.tokens.size) < history.length, scores.size)
        return jnp.where(used & (scores < 0), scores * self.penalty, scores), state


def _among(tokens: Int[Array, " n"], counts: Bool[Array, " n"], vocab: int) -> Forbidden:
    return jnp.zeros(vocab, bool).at[jnp.where(counts, tokens, vocab)].set(True, mode="drop")


def _token_ids(tokens: Any, low: int) -> Any:
    if not is_concrete(tokens):
        return tokens
    array = np.asarray(tokens)
    if array.size and (array.dtype.kind not in "iu" or array.min() < low):
        raise DecodingError(f"tokens must be whole numbers from {low} up, not {tokens!r}.")
    return array.astype(np.int32)
