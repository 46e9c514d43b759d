"""Objectives rank whole hypotheses, and bound what an unfinished one can still reach.

    score = total / length_penalty(length) + the value of each term

`total` sums the step scores: log-probabilities, as changed by processors and terms.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgen.decoding.part import Part, choice, number

LENGTH_PENALTIES = {
    "power": lambda length, alpha: length**alpha,
    "gnmt": lambda length, alpha: ((5 + length) / 6) ** alpha,
}

Attention = Callable[[], Float[Array, " source"]]
"""Gives the step's attention weights. It is a function because not every model has them."""


class Term(Part):
    """One addition to the objective, with its own state for each hypothesis."""

    def step_cost(self, log_probs: Float[Array, " vocab"]) -> Float[ArrayLike, "*#vocab"]:
        """What each next token takes from the total. Never negative."""
        return 0.0

    def start(self, attention: Attention) -> Any:
        return None

    def update(self, state: Any, attention: Attention) -> Any:
        return state

    def value(self, state: Any, length: Int[Array, ""]) -> Float[ArrayLike, ""]:
        """What is added to the score of a hypothesis that ends now."""
        return 0.0

    def bound(self, state: Any, lengths: Int[Array, " ends"]) -> Float[ArrayLike, "*#ends"]:
        """The most that `value` can be, if the hypothesis ends at each of these lengths."""
        return jnp.inf


class Objective(Part):
    """A length penalty and any terms. The default is the plain total."""

    alpha: float = number(default=0.0, low=-10, high=10)
    length_penalty: str = choice(default="power", among=LENGTH_PENALTIES)
    terms: tuple[Term, ...] = ()

    def score(
        self, total: Float[Array, ""], length: Int[Array, ""], states: tuple
    ) -> Float[Array, ""]:
        values = (term.value(state, length) for term, state in zip(self.terms, states, strict=True))
        return total / self._penalty(length) + sum(values)

    def bound(
        self, totals: Float[Array, " ends"], lengths: Int[Array, " ends"], states: tuple
    ) -> Float[Array, " ends"]:
        """The best score at each final length, given the best total at each."""
        pairs = zip(self.terms, states, strict=True)
        values = (term.bound(state, lengths) for term, state in pairs)
        return totals / self._penalty(lengths) + sum(values)

    def _penalty(self, length: Int[Array, "*ends"]) -> Float[Array, "*ends"]:
        length = jnp.maximum(length, 1).astype(jnp.float32)
        return LENGTH_PENALTIES[self.length_penalty](length, self.alpha)
