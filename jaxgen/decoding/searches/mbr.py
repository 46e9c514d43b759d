"""Minimum Bayes risk decoding: the sample that agrees best with all the samples."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgen.decoding import platforms
from jaxgen.decoding.arrays import take
from jaxgen.decoding.decoder import MAX_ROWS, Decoder
from jaxgen.decoding.driver import SourceBatch
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.part import DecodingError, integer, static
from jaxgen.decoding.searches.sample import Sample

Utility = Callable[[Int[Array, "n max_length"], Int[Array, " n"]], Float[Array, "n n"]]
"""From one example's tokens and lengths: how good each sample (row) is, against each (column)."""

MAX_SAMPLES = 2048


class MBR(Decoder, random=False):
    """Returns the samples with the best mean utility, which becomes their score.

    Attributes:
        sampler: Any decoder. Its outputs are both the candidates and the references.
        utility: A JAX function, or a Python one inside `OnHost`. By default `bigram_f1`. A
            generator also takes a `TextUtility`, and its default is chrF.
        n_best: How many distinct samples to return.
    """

    sampler: Decoder = Sample(samples=32, epsilon=0.02)
    utility: Utility | None = static(default=None)
    n_best: int = integer(default=1, high=MAX_ROWS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sampler.rows > MAX_SAMPLES:
            raise DecodingError(
                f"MBR takes from 1 to {MAX_SAMPLES} samples, not {self.sampler.rows}."
            )
        _check_n_best(self.n_best, self.sampler.rows)

    @property
    def rows(self) -> int:
        return self.sampler.rows

    def run(self, batch: SourceBatch) -> Hypotheses:
        samples = self.nested(self.sampler).run(batch)

        def mean_utility(tokens: Array, lengths: Array) -> Float[Array, " n"]:
            utilities = (self.utility or bigram_f1)(tokens, lengths)
            return utilities.astype(jnp.float32).mean(axis=1, where=lengths > 0)

        def unless_empty(found: Hypotheses) -> Float[Array, " n"]:
            arguments, zeros = (found.tokens, found.lengths), jnp.zeros(found.lengths.shape, "f4")
            return jax.lax.cond(found.lengths.any(), mean_utility, lambda *_: zeros, *arguments)

        # A caller's utility may take any amount of memory, and never sees a filler row.
        together = None if self.utility else _examples_at_once(samples)
        return choose(samples, jax.lax.map(unless_empty, samples, batch_size=together), self.n_best)


@functools.partial(jax.jit, static_argnums=2)
def choose(samples: Hypotheses, expected: Float[ArrayLike, "batch n"], n_best: int) -> Hypotheses:
    """Each example's best distinct samples. Ties go to the earlier."""
    _check_n_best(n_best, samples.lengths.shape[1])

    def best(found: Hypotheses) -> Hypotheses:
        found = found.only(found.lengths > 0)
        found = found.distinct() if n_best > 1 else found  # Its cost is quadratic.
        return take(found, jax.lax.top_k(found.scores, n_best)[1])

    scored = Hypotheses(
        *samples[:5], token_log_probs=samples.token_log_probs, attention=samples.attention
    )._replace(scores=jnp.asarray(expected))
    chosen = jax.lax.map(best, scored, batch_size=_examples_at_once(samples))
    return chosen._replace(model_calls=samples.model_calls)


def _examples_at_once(samples: Hypotheses) -> int | None:
    """As many as have memory for every pair of their samples or tokens. None is one at a time."""
    size, n, length = samples.tokens.shape
    fitting = max(1, (1 << 27) // (n * length * max(n, length)))
    return None if platforms.current().cheap_loops else min(size, fitting)


@dataclasses.dataclass(frozen=True)
class OnHost:
    """A utility in plain Python, called from inside the compiled program.

    `function` takes a list of n token lists, end tokens included, and gives an n by n matrix.
    """

    function: Callable[[list[list[int]]], ArrayLike]

    def __call__(self, tokens: Array, lengths: Array) -> Float[Array, "n n"]:
        shape = jax.ShapeDtypeStruct((lengths.size, lengths.size), jnp.float32)
        return jax.pure_callback(self._call, shape, tokens, lengths, vmap_method="sequential")

    def _call(self, tokens: Array, lengths: Array) -> np.ndarray:
        pairs = zip(np.asarray(tokens).tolist(), np.asarray(lengths).tolist(), strict=True)
        return np.asarray(self.function([row[:length] for row, length in pairs]), np.float32)


def bigram_f1(tokens: Int[Array, "n max_length"], lengths: Int[Array, " n"]) -> Float[Array, "n n"]:
    """The overlap of token bigrams, where the first token's bigram is with the start."""
    before = jnp.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
    is_real = jnp.arange(tokens.shape[1]) < lengths[:, None]

    def matches_of(row: Array) -> Array:
        same = (tokens[:, None] == tokens[row, :, None]) & (before[:, None] == before[row, :, None])
        earlier_uses = jnp.tril(same[row], -1).sum(axis=-1)
        available = (same & is_real[:, None]).sum(axis=-1)
        return (is_real[row] & (earlier_uses < available)).sum(axis=-1)

    matches = jax.lax.map(matches_of, jnp.arange(lengths.size))
    return 2 * matches / jnp.maximum(lengths[:, None] + lengths, 1)


def _check_n_best(n_best: int, samples: int) -> None:
    if n_best > samples:
        raise DecodingError(f"n_best must be from 1 to the {samples} samples, not {n_best}.")
