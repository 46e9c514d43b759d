"""A second model as a processor: added to the first, or set against it."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxgen.decoding.arrays import log_softmax
from jaxgen.decoding.ensemble import check_vocabularies
from jaxgen.decoding.model import StepModel, sized
from jaxgen.decoding.part import number
from jaxgen.decoding.processors.base import Example, History, Processor, Scores


class _SecondModel(Processor):
    """It reads the same sources as the first, or else `sources`, with a row for each example."""

    model: StepModel
    sources: Any = None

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
        return self.combine(history, scores, log_softmax(logits.astype(jnp.float32))), state

    def combine(self, history: History, scores: Scores, log_probs: Scores) -> Scores:
        raise NotImplementedError


class ShallowFusion(_SecondModel):
    """Adds `weight` times a second model's log-probabilities (Gulcehre et al. 2015).

    A negative weight can raise a score without bound, so then A* certifies nothing.
    """

    text_settings: ClassVar = {"fusion": "model", "fusion_weight": "weight"}

    weight: float = number(default=0.3, low=-1000, high=1000)

    @property
    def max_gain(self) -> Float[Array, ""]:
        return jnp.where(self.weight >= 0, 0.0, jnp.inf)

    def combine(self, history: History, scores: Scores, log_probs: Scores) -> Scores:
        added = jnp.where(log_probs > -jnp.inf, self.weight * log_probs, -jnp.inf)
        return scores + jnp.where(self.weight == 0, 0, added)


class Contrastive(_SecondModel):
    """Contrastive decoding (Li et al. 2023): takes away a weaker model's log-probabilities.

    Attributes:
        weight: What those are multiplied by.
        plausibility: Only tokens with this share of the top token's probability are allowed.
            The top token is the best that earlier processors left.
    """

    text_settings: ClassVar = {
        "contrast": "model",
        "contrast_weight": "weight",
        "plausibility": "plausibility",
    }
    stage = 2

    weight: float = number(default=0.5, low=0, high=1000)
    plausibility: float = number(default=0.1, low=0, high=1)

    def combine(self, history: History, scores: Scores, log_probs: Scores) -> Scores:
        plausible = scores >= scores.max() + jnp.log(self.plausibility)
        # In the last place an end is all that is left, however unlikely.
        plausible |= (history.length + 1 >= history.limit) & history.is_end(jnp.arange(scores.size))
        # A token that the weaker model rules out is the best of all, but must stay finite.
        log_probs = jnp.maximum(log_probs, jnp.log(jnp.finfo(jnp.float32).tiny))
        return jnp.where(plausible, scores - self.weight * log_probs, -jnp.inf)
