"""A second model as a processor."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxgen.decoding.arrays import log_softmax
from jaxgen.decoding.ensemble import check_vocabularies
from jaxgen.decoding.model import StepModel, sized
from jaxgen.decoding.part import number
from jaxgen.decoding.processors.base import Example, History, Processor, Scores


class ShallowFusion(Processor):
    """Adds `weight` times a second model's log-probabilities (Gulcehre et al. 2015).

    That model reads the same sources as the first, or else `sources`, with a row for each example.
    A negative weight can raise a score without bound, so then nothing stops early.
    """

    model: StepModel
    weight: float = number(default=0.3, low=-1000, high=1000)
    sources: Any = None

    @property
    def max_gain(self) -> Float[Array, ""]:
        return jnp.where(self.weight >= 0, 0.0, jnp.inf)

    def start(self, example: Example) -> tuple[Any, Any]:
        source = example.source if self.sources is None else example.own_row(self.sources)
        return sized(self.model, example.max_length).init(source)

    def apply(
        self, memory: Any, state: Any, history: History, scores: Scores
    ) -> tuple[Scores, Any]:
        model = sized(self.model, history.tokens.size)
        token = jnp.where(history.length > 0, history.last, model.bos_id)
        logits, state = model.step(memory, state, token, history.length)
        check_vocabularies(scores, logits)
        log_probs = log_softmax(logits.astype(jnp.float32))
        added = jnp.where(log_probs > -jnp.inf, self.weight * log_probs, -jnp.inf)
        return scores + jnp.where(self.weight == 0, 0, added), state
