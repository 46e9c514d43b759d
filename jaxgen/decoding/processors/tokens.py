"""Processors that look only at the tokens of the hypothesis."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxgen.decoding.arrays import log_softmax
from jaxgen.decoding.part import DecodingError, integer, is_concrete, number
from jaxgen.decoding.processors.base import Example, History, Mask, Processor, Scores

Forbidden = Bool[Array, " vocab"]


class BannedTokens(Mask):
    """Never produce any of these tokens."""

    text_settings: ClassVar = {"banned_tokens": "tokens"}

    tokens: Int[ArrayLike, " banned"] = dataclasses.field(metadata={"spelt_as": "pieces"})

    def __init__(self, tokens: Sequence[int] | Int[ArrayLike, " banned"]) -> None:
        self._set("tokens", _token_ids(tokens, low=0))

    def forbidden(self, memory: None, state: None, history: History, vocab: int) -> Forbidden:
        return jnp.zeros(vocab, bool).at[self.tokens].set(True, mode="drop")


class MinLength(Mask):
    """Produce at least `length` tokens before the end token, unless the limit comes first."""

    text_settings: ClassVar = {"min_length": "length"}

    length: int = integer(low=0, high=32_768, static=False)

    def forbidden(self, memory: None, state: None, history: History, vocab: int) -> Forbidden:
        too_soon = history.length < jnp.minimum(self.length, history.limit - 1)
        return too_soon & history.is_end(jnp.arange(vocab))


class NoRepeatedNgrams(Mask):
    """Never produce the same `size` tokens in a row twice, or after the prompt has."""

    text_settings: ClassVar = {"no_repeated_ngrams": "size"}

    size: int = integer(high=64)

    def forbidden(self, memory: None, state: None, history: History, vocab: int) -> Forbidden:
        tokens, place = history.with_prompt()
        places, back = jnp.arange(tokens.size), jnp.arange(1, self.size)
        follows_same = (tokens[places[:, None] - back] == tokens[place - back]).all(axis=1)
        return _among(jnp.where(follows_same & (places >= self.size - 1), tokens, -1), vocab)


class ForcedPrefix(Mask):
    """Begin with these tokens: one row for all examples, or one for each, padded with -1.

    The first `free` of them cost nothing, like a language's token that is given and not chosen.
    """

    text_settings: ClassVar = {"prefix": "tokens"}

    tokens: Int[ArrayLike, "*batch prefix"] = dataclasses.field(metadata={"spelt_as": "text"})
    free: int = integer(default=0, low=0)

    def __init__(self, tokens: Sequence | Int[ArrayLike, "*batch prefix"], free: int = 0) -> None:
        self.__dict__.update(tokens=_token_ids(tokens, low=-1), free=free)
        self.__post_init__()

    def start(self, example: Example) -> tuple[Int[Array, " prefix"], None]:
        tokens = jnp.asarray(self.tokens)
        return jnp.append(example.own_row(tokens) if tokens.ndim == 2 else tokens, -1), None

    def forbidden(self, memory: Array, state: None, history: History, vocab: int) -> Forbidden:
        wanted = memory[jnp.minimum(history.length, memory.size - 1)]
        return (wanted >= 0) & (jnp.arange(vocab) != wanted)

    def apply(
        self, memory: Array, state: None, history: History, scores: Scores
    ) -> tuple[Scores, None]:
        if self.free:
            scores = jnp.where(history.length < self.free, 0, scores)
        return super().apply(memory, state, history, scores)


class ForcedEnd(Processor):
    """In the last place, only the end token is allowed, and it costs nothing."""

    text_settings: ClassVar = {"force_end": None}
    stage = 1
    max_gain = 0.0

    def apply(
        self, memory: None, state: None, history: History, scores: Scores
    ) -> tuple[Scores, None]:
        only_end = jnp.where(jnp.arange(scores.size) == history.eos_id, 0, -jnp.inf)
        return jnp.where(history.length + 1 >= history.limit, only_end, scores), state


class Renormalise(Processor):
    """Gives the probability that earlier processors took away to the tokens that are left."""

    text_settings: ClassVar = {"renormalise": None}
    stage = 1
    max_gain = 0.0

    def apply(
        self, memory: None, state: None, history: History, scores: Scores
    ) -> tuple[Scores, None]:
        return log_softmax(scores), state


class RepetitionPenalty(Processor):
    """Lowers every token that the prompt or the output has used, by a factor (Keskar et al. 2019).

    As in transformers, a beam scales log-probabilities, and greedy search and sampling logits.
    """

    text_settings: ClassVar = {"repetition_penalty": "penalty"}
    stage = -1
    max_gain = 0.0

    penalty: float = number(low=1, high=1e6)

    def apply(
        self, memory: None, state: None, history: History, scores: Scores
    ) -> tuple[Scores, None]:
        used, before = _among(history.with_prompt()[0], scores.size), scores + history.logit_offset
        after = jnp.where(before < 0, before * self.penalty, before / self.penalty)
        return jnp.where(used, after - history.logit_offset, scores), state


def _among(tokens: Int[Array, " n"], vocab: int) -> Forbidden:
    return jnp.zeros(vocab, bool).at[jnp.where(tokens >= 0, tokens, vocab)].set(True, mode="drop")


def _token_ids(tokens: Any, low: int) -> Any:
    if not is_concrete(tokens):
        return tokens
    array = np.asarray(tokens)
    if array.size and (array.dtype.kind not in "iu" or array.min() < low):
        raise DecodingError(f"tokens must be whole numbers from {low} up, not {tokens!r}.")
    return array.astype(np.int32)
