"""Independent samples, with a temperature and truncations."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxgen.decoding.arrays import top_k
from jaxgen.decoding.decoder import MAX_ROWS, Decoder
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.part import DecodingError, integer, is_concrete, number
from jaxgen.decoding.searches.draws import draw_from_nucleus
from jaxgen.decoding.task import Prefixes, Task


class Sample(Decoder):
    """Draws each token from the processed distribution.

    Temperature and `top_k` come first. A token must then pass `top_p`, `min_p` and `epsilon`, each
    judged on that distribution. `typical_p` comes last. Tokens that tie are kept or cut together.

    Attributes:
        samples: How many to draw. The first n do not depend on it, but results come best first.
        temperature: Divides the log-probabilities. Zero is greedy search.
        top_k: Keep the k most probable tokens.
        top_p: Keep the fewest most probable tokens that hold this mass (Holtzman et al. 2020).
        min_p: Keep tokens with at least this share of the top token's probability.
        epsilon: Keep the top token, and those with at least this probability (Hewitt et al. 2022).
        typical_p: Keep the fewest tokens, by nearness of surprisal to the entropy, that hold this
            mass (Meister et al. 2023). It takes the place of `top_p`.
    """

    samples: int = integer(default=1, high=MAX_ROWS)
    temperature: float = number(default=1.0, low=0, high=1e6)
    top_k: int | None = integer(default=None)
    top_p: float = number(default=1.0, low=0, high=1)
    min_p: float = number(default=0.0, low=0, high=1)
    epsilon: float = number(default=0.0, low=0, high=1)
    typical_p: float | None = number(default=None, low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.typical_p is not None and is_concrete(self.top_p) and self.top_p < 1:
            raise DecodingError(
                "top_p and typical_p choose the same cut in two ways. Set only one."
            )

    @property
    def rows(self) -> int:
        return self.samples

    def start(self, task: Task) -> Prefixes:
        return task.root(self.samples)

    def advance(self, task: Task, prefixes: Prefixes) -> Prefixes:
        def draw(sample: Array, position: Array, totals: Array) -> Array:
            key = jax.random.fold_in(task.key, sample * 2**16 + position)
            return self._draw(key, totals)

        expansion = task.expand(prefixes, on_logits=True)
        scores = jnp.where(prefixes.live[:, None], expansion.scores, -jnp.inf)
        tokens = jax.vmap(draw)(jnp.arange(self.samples), prefixes.length, scores)
        return task.append(prefixes, expansion, tokens)

    def done(self, task: Task, prefixes: Prefixes) -> Bool[Array, ""]:
        return ~prefixes.live.any()

    def finish(self, task: Task, prefixes: Prefixes) -> Hypotheses:
        found = task.hypotheses(prefixes).best(self.samples)
        return found._replace(model_calls=prefixes.length.sum(dtype=jnp.int32))

    def _draw(self, key: PRNGKeyArray, scores: Float[Array, " vocab"]) -> Int[Array, ""]:
        if self.top_k is not None and self.top_k < scores.size:
            cut = top_k(scores[None], self.top_k)[0][-1]
            scores = jnp.where(scores >= cut, scores, -jnp.inf)
        log_weights = (scores - scores.max()) / jnp.maximum(self.temperature, 1e-20)
        weights = jnp.where(scores > -jnp.inf, jnp.exp(log_weights), 0)
        mass = weights.sum()
        floor = jnp.maximum(self.min_p, jnp.minimum(self.epsilon * mass, 1))
        weights = jnp.where(weights >= floor, weights, 0)
        if self.typical_p is None:
            return draw_from_nucleus(key, weights, weights, self.top_p * mass)
        mass = weights.sum()
        mean_log_weight = jnp.where(weights > 0, weights * log_weights, 0).sum() / mass
        nearness = -jnp.abs(log_weights - mean_log_weight)
        return draw_from_nucleus(key, weights, nearness, self.typical_p * mass)
