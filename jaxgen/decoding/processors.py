"""Processors change the scores of the next token. Each one works with every decoder."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxgen.decoding.part import Part, is_concrete

Scores = Float[Array, " vocab"]


class Example(NamedTuple):
    """One row of the batch, as a processor first meets it."""

    source: Any
    row: Int[Array, ""]
    """Its place in the batch: the index into any table that has an entry per example."""
    id: Int[Array, ""]
    limit: Int[Array, ""]
    key: PRNGKeyArray | None
    max_length: int


class History(NamedTuple):
    """One hypothesis so far, as a processor sees it at each step."""

    tokens: Int[Array, " max_length"]
    length: Int[Array, ""]
    last: Int[Array, ""]
    """The last token, or the start token."""
    limit: Int[Array, ""]
    eos_id: int


class Processor(Part):
    """Like a model, a processor has memory for each example and state for each hypothesis."""

    @property
    def max_gain(self) -> Float[ArrayLike, ""]:
        """The most that one step can raise a score. Unless it is known, nothing stops early."""
        return math.inf

    def start(self, example: Example) -> tuple[Any, Any]:
        """The memory, and the state before the first token."""
        return None, None

    def apply(
        self, memory: Any, state: Any, history: History, scores: Scores
    ) -> tuple[Scores, Any]:
        """New scores for the next token, minus infinity where it is forbidden, and the state."""
        raise NotImplementedError

    def update(self, memory: Any, state: Any, token: Int[Array, ""]) -> Any:
        """The state once `token` has been chosen."""
        return state

    def progress(self, memory: Any, state: Any) -> Int[Array, " vocab"] | None:
        """How much of a requirement is met after each token, for a beam to be shared by."""
        return None


class Mask(Processor):
    """A processor that only forbids tokens."""

    @property
    def max_gain(self) -> float:
        return 0.0

    def forbidden(
        self, memory: Any, state: Any, history: History, vocab: int
    ) -> Bool[Array, " vocab"]:
        raise NotImplementedError

    def apply(
        self, memory: Any, state: Any, history: History, scores: Scores
    ) -> tuple[Scores, Any]:
        forbidden = self.forbidden(memory, state, history, scores.size)
        return jnp.where(forbidden, -jnp.inf, scores), state


class BannedTokens(Mask):
    """Never produce any of these tokens."""

    tokens: Int[ArrayLike, " banned"]

    def __init__(self, tokens: Sequence[int] | Int[ArrayLike, " banned"]) -> None:
        self._set("tokens", token_ids(tokens))

    def forbidden(
        self, memory: Any, state: Any, history: History, vocab: int
    ) -> Bool[Array, " vocab"]:
        return jnp.zeros(vocab, bool).at[self.tokens].set(True, mode="drop")


def token_ids(tokens: Any, low: int = 0) -> Any:
    if not is_concrete(tokens):
        return tokens
    array = np.asarray(tokens)
    if array.size and (array.dtype.kind not in "iu" or array.min() < low):
        raise ValueError(f"tokens must be whole numbers from {low} up, not {tokens!r}.")
    return array.astype(np.int32)
