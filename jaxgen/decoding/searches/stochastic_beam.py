"""Sampling whole sequences without replacement (Kool et al. 2019)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxgen.decoding import arrays
from jaxgen.decoding.decoder import MAX_ROWS, Decoder
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.part import integer, number
from jaxgen.decoding.task import Prefixes, Task


class Subtrees(NamedTuple):
    """Parts of the tree of outputs: all that begin with a prefix, or with a block of tokens."""

    log_mass: Float[Array, " width"]
    perturbed: Float[Array, " width"]
    """The largest log-probability plus Gumbel noise of any output in the subtree."""


class StochasticSearch(NamedTuple):
    prefixes: Prefixes
    subtrees: Subtrees
    steps: Int[Array, ""]
    model_calls: Int[Array, ""]


class StochasticBeam(Decoder):
    """Gives `width` distinct samples in the order drawn, scored by perturbed log-probability.

    Each step descends two levels, to a block of tokens and then to a token. The distribution is
    the same, and noise is needed for few tokens instead of for all.
    """

    width: int = integer(default=5, high=MAX_ROWS)
    temperature: float = number(default=1.0, low=1e-3, high=1e6)

    @property
    def rows(self) -> int:
        return self.width

    def start(self, task: Task) -> StochasticSearch:
        prefixes = task.root(self.width, in_step=True).only(jnp.arange(self.width) == 0)
        noise = jax.random.gumbel(jax.random.fold_in(task.key, 0), dtype=jnp.float32)
        subtrees = Subtrees(prefixes.total, prefixes.total + noise)
        return StochasticSearch(prefixes, subtrees, jnp.int32(0), jnp.int32(0))

    def advance(self, task: Task, search: StochasticSearch) -> StochasticSearch:
        prefixes, subtrees, steps, model_calls = search
        expansion = task.expand(prefixes, on_logits=True)
        # A hypothesis that has ended has one child: itself.
        stays = jnp.where(jnp.arange(expansion.scores.shape[1]) == 0, 0, -jnp.inf)
        scores = jnp.where(prefixes.live[:, None], expansion.scores / self.temperature, stays)

        first, second = jax.random.split(jax.random.fold_in(task.key, steps + 1))
        size = arrays.block_size(scores.shape[1])
        subtrees, rows, blocks = _descend(first, subtrees, _block_logsumexp(scores, size))
        entries, columns = arrays.read_blocks(scores, rows, blocks, size)
        subtrees, among, places = _descend(second, subtrees, entries)

        rows, tokens = rows[among], columns[among, places]
        parents = prefixes.take(rows)
        children = task.extend(expansion, rows, tokens).where(parents.live, parents)
        model_calls += prefixes.live.sum(dtype=jnp.int32)
        return StochasticSearch(
            children.only(subtrees.perturbed > -jnp.inf), subtrees, steps + 1, model_calls
        )

    def done(self, task: Task, search: StochasticSearch) -> Bool[Array, ""]:
        return ~search.prefixes.live.any()

    def finish(self, task: Task, search: StochasticSearch) -> Hypotheses:
        found = task.hypotheses(search.prefixes)
        return found._replace(scores=search.subtrees.perturbed, model_calls=search.model_calls)


def _descend(
    key: PRNGKeyArray, parents: Subtrees, logits: Float[Array, "width children"]
) -> tuple[Subtrees, Int[Array, " width"], Int[Array, " width"]]:
    """The children with the best perturbed values, and the row and column of each."""
    log_mass = parents.log_mass[:, None] + arrays.log_softmax(logits)
    free = log_mass + jax.random.gumbel(key, logits.shape, jnp.float32)
    # Shift each family so that its maximum is its parent's: appendix B.3 of the paper.
    ceiling = parents.perturbed[:, None]
    excess = ceiling - free + jnp.log(-jnp.expm1(free - free.max(axis=1, keepdims=True)))
    perturbed = jnp.where(log_mass > -jnp.inf, ceiling - jax.nn.softplus(excess), -jnp.inf)
    best, places = jax.lax.top_k(perturbed.ravel(), len(logits))
    return Subtrees(log_mass.ravel()[places], best), *arrays.split_index(places, logits.shape[1])


def _block_logsumexp(scores: Float[Array, "rows vocab"], size: int) -> Float[Array, "rows blocks"]:
    maxima = jnp.nan_to_num(arrays.block_maxima(scores, size), neginf=0)
    shifted = scores - jnp.repeat(maxima, size, axis=1)[:, : scores.shape[1]]
    return maxima + jnp.log(arrays.block_sums(jnp.exp(shifted), size))
