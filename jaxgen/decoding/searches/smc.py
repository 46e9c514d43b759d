"""Sequential Monte Carlo: samples from the model given the constraints, which masking does not."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxgen.decoding.arrays import log_softmax, take
from jaxgen.decoding.decoder import MAX_ROWS, Decoder
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.part import DecodingError, integer, number, static
from jaxgen.decoding.searches.draws import draw_from_rows
from jaxgen.decoding.task import Prefixes, Task

Potential = Callable[[Int[Array, " max_length"], Int[Array, ""], Bool[Array, ""]], ArrayLike]
"""From a prefix's tokens, its length and whether it has ended: the log of a factor on its weight.

Only its value at the end is part of the target. Earlier values guide the resampling, and may be
minus infinity only where every completion's is.
"""


class Particles(NamedTuple):
    prefixes: Prefixes
    log_weights: Float[Array, " particles"]
    log_potentials: Float[Array, " particles"]
    steps: Int[Array, ""]
    model_calls: Int[Array, ""]


class SMC(Decoder):
    """Samples outputs in proportion to `exp(power * total + potential)`, as `particles` grows.

    `total` sums the log-probabilities as processors left them, so under masks the target is the
    model given that the output passes them and ends within the limit. Each particle draws from
    what is allowed, and is weighted by the mass that was allowed. The mean weight is an unbiased
    estimate of the target's whole mass, and its log is the result's `constraint_log_prob`.

    Attributes:
        particles: How many prefixes to carry. One is masked sampling.
        power: Sharpens or flattens the distribution over whole outputs, unlike a temperature.
        resample_below: Resample when the effective share of the particles falls under this.
        samples: How many outputs to draw from the last particles, by weight, with replacement.
        weighted: Return every particle instead, scored by the log of its share of the weight.
    """

    particles: int = integer(default=16, high=MAX_ROWS)
    power: float = number(default=1.0, low=1e-3, high=1e3)
    potential: Potential | None = static(default=None)
    resample_below: float = number(default=0.5, low=0, high=1)
    samples: int = integer(default=1, high=MAX_ROWS)
    weighted: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weighted and self.samples > 1:
            raise DecodingError("weighted returns every particle, so samples has no effect.")

    @property
    def rows(self) -> int:
        return self.particles

    def start(self, task: Task) -> Particles:
        zeros = jnp.zeros(self.particles, jnp.float32)
        prefixes = task.root(self.particles, in_step=True)
        return Particles(prefixes, zeros, zeros, jnp.int32(0), jnp.int32(0))

    def advance(self, task: Task, search: Particles) -> Particles:
        prefixes, log_weights, log_potentials, steps, model_calls = search
        first, second = jax.random.split(jax.random.fold_in(task.key, steps + 1))
        expansion = task.expand(prefixes)
        scores = self.power * expansion.scores
        top = jnp.nan_to_num(scores.max(axis=1), neginf=0)
        weights = jnp.exp(scores - top[:, None])
        log_mass = _or_impossible(top + jnp.log(weights.sum(axis=1)))

        # The mass does not depend on the token, so copies made now still draw different tokens.
        rows, log_weights = self._resample(
            first, log_weights + jnp.where(prefixes.live, log_mass, 0)
        )
        parents, tokens = prefixes.take(rows), draw_from_rows(second, weights, rows)
        children = task.extend(expansion, rows, tokens).where(parents.live, parents)
        if self.potential is not None:
            before, log_potentials = log_potentials[rows], self._potentials(children)
            log_weights = _or_impossible(log_weights + (log_potentials - before))
        model_calls += prefixes.live.sum(dtype=jnp.int32)
        children = children.only(log_weights > -jnp.inf)
        return Particles(children, log_weights, log_potentials, steps + 1, model_calls)

    def done(self, task: Task, search: Particles) -> Bool[Array, ""]:
        return ~search.prefixes.live.any()

    def finish(self, task: Task, search: Particles) -> Hypotheses:
        found, shares = task.hypotheses(search.prefixes), log_softmax(search.log_weights)
        if self.weighted:
            found = found._replace(scores=shares).best(self.particles)
        else:
            uniform = jax.random.uniform(jax.random.fold_in(task.key, 0), (self.samples,))
            found = take(found, _invert(jnp.exp(shares), uniform)).best(self.samples)
        estimate = _log_mean(search.log_weights)
        return found._replace(model_calls=search.model_calls, constraint_log_prob=estimate)

    def _resample(
        self, key: PRNGKeyArray, log_weights: Float[Array, " particles"]
    ) -> tuple[Int[Array, " particles"], Float[Array, " particles"]]:
        """Systematic resampling, if it is due: each particle's parent, and its new weight."""
        shares, rows = jnp.exp(log_softmax(log_weights)), jnp.arange(self.particles)
        is_due = 1 / (shares**2).sum() < self.resample_below * self.particles
        parents = _invert(shares, (rows + jax.random.uniform(key)) / self.particles)
        equal = _log_mean(log_weights)
        return jnp.where(is_due, parents, rows), jnp.where(is_due, equal, log_weights)

    def _potentials(self, prefixes: Prefixes) -> Float[Array, " particles"]:
        assert self.potential is not None
        values = jax.vmap(self.potential)(prefixes.tokens, prefixes.length, prefixes.ended)
        if jnp.shape(values) != (self.particles,):
            raise DecodingError(
                f"potential must give one number for a prefix, not shape {jnp.shape(values)[1:]}."
            )
        return jnp.asarray(values, jnp.float32)


def _invert(shares: Float[Array, " particles"], uniform: Float[Array, " n"]) -> Int[Array, " n"]:
    """The particle at each point of the cumulative shares, and never one that has no share."""
    rows = jnp.arange(shares.size)
    reached = jnp.searchsorted(jnp.cumsum(shares) - shares, uniform, side="right") - 1
    with_share = jax.lax.cummax(jnp.where(shares > 0, rows, 0))
    return with_share[reached]


def _log_mean(log_weights: Float[Array, " particles"]) -> Float[Array, ""]:
    return jax.nn.logsumexp(log_weights) - math.log(log_weights.size)


def _or_impossible(log_weights: Float[Array, " particles"]) -> Float[Array, " particles"]:
    """NaN is a dead end too."""
    return jnp.where(log_weights > -jnp.inf, log_weights, -jnp.inf)
