"""Processors change the scores of the next token. Each one works with every decoder."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxgen.decoding.arrays import take
from jaxgen.decoding.part import DecodingError, Part

Scores = Float[Array, " vocab"]


class Example(NamedTuple):
    """One row of the batch, as a processor first meets it."""

    source: Any
    row: Int[Array, ""]
    id: Int[Array, ""]
    limit: Int[Array, ""]
    max_length: int
    batch_size: int

    def own_row(self, table: Any) -> Any:
        """This example's entry in a pytree that has one for each row of the batch."""
        for leaf in jax.tree.leaves(table):
            if len(leaf) != self.batch_size:
                raise DecodingError(
                    f"A processor has {len(leaf)} rows for {self.batch_size} sources."
                )
        return take(table, self.row)


class History(NamedTuple):
    """One hypothesis so far, as a processor sees it at each step."""

    tokens: Int[Array, " max_length"]
    length: Int[Array, ""]
    last: Int[Array, ""]
    """The last token, or the start token."""
    limit: Int[Array, ""]
    eos_id: int


class Progress(NamedTuple):
    level: Int[Array, "*rows"]
    """Higher once more of a requirement is met."""
    advancing: Bool[Array, "*rows vocab"]
    """The tokens that would raise the level."""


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

    def progress(self, memory: Any, state: Any) -> Progress | None:
        """How far a hypothesis has come with a requirement, for a beam to be shared by."""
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
