"""Drawing one token, with two random numbers and no sort, whatever the vocabulary's size."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jaxgen.decoding.arrays import block_size, block_sums, read_blocks


class _Attempt(NamedTuple):
    number: Int[Array, ""]
    token: Int[Array, ""]
    floor: Float[Array, ""]
    """The token's merit."""
    sums: Float[Array, " blocks"]
    """The weight in each block of the tokens with more merit than that."""


def draw_from_nucleus(
    key: PRNGKeyArray,
    weights: Float[Array, " vocab"],
    merit: Float[Array, " vocab"],
    quota: Float[ArrayLike, ""],
) -> Int[Array, ""]:
    """Draw in proportion to weight, from the fewest tokens of best merit that weigh `quota`.

    A token is in that nucleus if those with more merit weigh less than the quota. So draw any token
    and test it; if it fails, draw again from those with more merit. The nucleus stays in play
    whole, so the result is exact, and each round removes half of the excess weight on average.
    """
    size = block_size(weights.size)

    def sums_above(floor: Array) -> Array:
        return block_sums(jnp.where(merit > floor, weights, 0), size)

    def attempt(last: _Attempt) -> _Attempt:
        first, second = jax.random.uniform(jax.random.fold_in(key, last.number), (2,), jnp.float32)
        block = _pick(last.sums, first)[None]
        (entries,), (tokens,) = read_blocks(weights[None], jnp.zeros_like(block), block, size, 0.0)
        token = tokens[_pick(jnp.where(merit[tokens] > last.floor, entries, 0), second)]
        return _Attempt(last.number + 1, token, merit[token], sums_above(merit[token]))

    def is_outside(last: _Attempt) -> Array:
        above = last.sums.sum()
        return (last.number == 0) | ((above >= quota) & (above > 0))

    nothing = _Attempt(jnp.int32(0), jnp.int32(0), jnp.float32(-jnp.inf), block_sums(weights, size))
    return jax.lax.while_loop(is_outside, attempt, nothing).token


def draw_from_rows(
    key: PRNGKeyArray, weights: Float[Array, "rows vocab"], rows: Int[Array, " n"]
) -> Int[Array, " n"]:
    """A token from each of these rows, in proportion to its weight. No row is copied."""
    size = block_size(weights.shape[1])
    first, second = jax.random.uniform(key, (2, rows.size), jnp.float32)
    blocks = jax.vmap(_pick)(block_sums(weights, size)[rows], first)
    entries, tokens = read_blocks(weights, rows, blocks, size, 0.0)
    return tokens[jnp.arange(rows.size), jax.vmap(_pick)(entries, second)]


def _pick(weights: Float[Array, " n"], uniform: Float[Array, ""]) -> Int[Array, ""]:
    """Invert the cumulative weights. Rounding cannot land on an entry without weight."""
    before = jnp.cumsum(weights) - weights
    places = jnp.arange(weights.size, dtype=jnp.int32)
    reached = (weights > 0) & (before <= uniform * weights.sum())
    return jnp.where(reached, places, 0).max()
