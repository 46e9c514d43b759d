"""The terms that can be added to an objective."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.objectives.base import Attention, Term
from jaxgen.decoding.part import number


class WordReward(Term):
    """Adds `reward` for each token (He et al. 2016)."""

    text_settings: ClassVar = {"word_reward": "reward"}

    reward: float = number(low=-1e6, high=1e6)

    def value(self, state: None, length: Int[Array, "*ends"]) -> Float[Array, "*ends"]:
        return self.reward * length.astype(jnp.float32)

    def bound(self, state: None, lengths: Int[Array, " ends"]) -> Float[Array, " ends"]:
        return self.value(state, lengths)


class Coverage(Term):
    """Adds `weight * sum(log(min(attention received, 1)))` over the source (Wu et al. 2016).

    Positions that never get any attention at all are taken for padding.
    """

    text_settings: ClassVar = {"coverage": "weight"}

    weight: float = number(low=0, high=1e6)

    def start(self, attention: Attention) -> Float[Array, " source"]:
        return jnp.zeros_like(attention())

    def update(self, state: Array, attention: Attention) -> Float[Array, " source"]:
        return state + attention()

    def value(self, state: Array, length: Int[Array, ""]) -> Float[Array, ""]:
        return self.weight * jnp.log(jnp.where(state > 0, jnp.minimum(state, 1), 1)).sum()

    def bound(self, state: Array, lengths: Int[Array, " ends"]) -> float:
        return 0.0


class SquaredSurprisal(Term):
    """Takes `weight * log_prob**2` at each step, to even out surprisal (Meister et al. 2020)."""

    text_settings: ClassVar = {"squared_surprisal": "weight"}

    weight: float = number(low=0, high=1e6)

    def step_cost(self, log_probs: Float[Array, " vocab"]) -> Float[Array, " vocab"]:
        return self.weight * jnp.where(log_probs > -jnp.inf, log_probs, 0) ** 2

    def bound(self, state: None, lengths: Int[Array, " ends"]) -> float:
        return 0.0
