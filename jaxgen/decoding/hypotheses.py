"""What decoding returns."""

import enum
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxgen.decoding.arrays import concatenate, take


class Status(enum.IntEnum):
    EMPTY = 0
    """No hypothesis: a filler row, a dead end, or fewer outputs than were asked for."""
    FINISHED = 1
    TRUNCATED = 2
    """Cut off by the length limit, where the model's first choice was not to end."""


class Hypotheses(NamedTuple):
    """The `n` outputs of each example, best first. Inside a decoder there is no batch axis."""

    tokens: Int[Array, "*batch n max_length"]
    """No start token; the end token is included; zeros follow."""
    lengths: Int[Array, "*batch n"]
    log_probs: Float[Array, "*batch n"]
    """The model's own figure, whatever processors and objectives did."""
    scores: Float[Array, "*batch n"]
    """What the decoder ranked by."""
    status: Int[Array, "*batch n"]
    model_calls: Int[Array, "*batch"] | None = None
    """How many prefixes the model extended."""
    token_log_probs: Float[Array, "*batch n max_length"] | None = None
    attention: Float[Array, "*batch n max_length source"] | None = None
    certified: Bool[Array, "*batch"] | None = None
    """From exact search: whether nothing can beat the first hypothesis."""
    gap: Float[Array, "*batch"] | None = None
    """From exact search: by how much something still might."""
    constraint_log_prob: Float[Array, "*batch"] | None = None
    """From sequential Monte Carlo: the log of the estimated probability of the constraints."""

    @classmethod
    def empty(cls, n: int, max_length: int) -> "Hypotheses":
        zeros, lowest = jnp.zeros(n, jnp.int32), jnp.full(n, -jnp.inf, jnp.float32)
        return cls(jnp.zeros((n, max_length), jnp.int32), zeros, lowest, lowest, zeros)

    def only(self, keep: Bool[Array, "*batch n"]) -> "Hypotheses":
        """The same, with all but those to keep emptied."""
        return self._replace(
            tokens=jnp.where(keep[..., None], self.tokens, 0),
            lengths=jnp.where(keep, self.lengths, 0),
            log_probs=jnp.where(keep, self.log_probs, -jnp.inf),
            scores=jnp.where(keep, self.scores, -jnp.inf),
            status=jnp.where(keep, self.status, int(Status.EMPTY)),
        )

    def best(self, n: int, *others: "Hypotheses") -> "Hypotheses":
        """One example's best `n` among these and `others`. Ties go to the earlier."""
        together = concatenate(*(Hypotheses(*each[:5]) for each in (self, *others)))
        return take(together, jax.lax.top_k(together.scores, n)[1])

    def distinct(self) -> "Hypotheses":
        """One example's hypotheses, with those that repeat an earlier one emptied."""
        same = (self.tokens[:, None] == self.tokens).all(-1)
        same &= self.lengths[:, None] == self.lengths
        return self.only(~jnp.tril(same, -1).any(-1))
