"""Processors change the scores of the next token. Each one works with every decoder."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxgen.decoding.arrays import is_among, take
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
    eos_ids: tuple[int, ...] = ()
    """Every token that ends an output, if there are others than `eos_id`."""
    prompt: Int[Array, " prompt"] | None = None
    """The prompt or the start token, after padding of -1."""
    logit_offset: Float[ArrayLike, ""] = 0.0
    """What to add to a score before scaling it, for decoders whose penalties act on logits."""

    def is_end(self, tokens: Int[Array, "*shape"]) -> Bool[Array, "*shape"]:
        return is_among(tokens, self.eos_ids or (self.eos_id,))

    def with_prompt(self) -> tuple[Int[Array, " places"], Int[Array, ""]]:
        """The prompt and the output in a row, with -1 before and after; the next token's place."""
        output = jnp.where(jnp.arange(self.tokens.size) < self.length, self.tokens, -1)
        if self.prompt is None:
            return output, self.length
        return jnp.concatenate([self.prompt, output]), self.prompt.size + self.length


class Progress(NamedTuple):
    level: Int[Array, "*rows"]
    """Higher once more of a requirement is met."""
    advancing: Bool[Array, "*rows vocab"]
    """The tokens that would raise the level."""


class Processor(Part):
    """Like a model, a processor has memory for each example and state for each hypothesis."""

    stage: ClassVar[int] = 0
    """Processors that settings switch on act in this order. Constraints come after stage 1."""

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
