"""Array routines that searches share. Those over the vocabulary neither sort nor copy it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxgen.decoding.cache import Cache


def take[Tree](tree: Tree, index: Any) -> Tree:
    """Index the leading axis of every leaf. A cache does so itself, to move only what it holds."""
    return jax.tree.map(lambda leaf: leaf[index], tree, is_leaf=lambda at: isinstance(at, Cache))


def put[Tree](tree: Tree, index: Any, values: Tree) -> Tree:
    return jax.tree.map(lambda leaf, value: leaf.at[index].set(value), tree, values)


def repeat[Tree](tree: Tree, count: int) -> Tree:
    """Give every leaf a new leading axis."""
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *jnp.shape(leaf))), tree)


def concatenate[Tree](*trees: Tree) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *trees)


def where[Tree](condition: Bool[Array, "..."], chosen: Tree, otherwise: Tree) -> Tree:
    """`jnp.where` on every leaf, with `condition` lined up with the leading axes."""

    def select(left: Array, right: Array) -> Array:
        trailing = tuple(range(condition.ndim, jnp.ndim(left)))
        return jnp.where(jnp.expand_dims(condition, trailing), left, right)

    return jax.tree.map(select, chosen, otherwise)


def is_among(tokens: Int[Array, "*shape"], ids: Sequence[int]) -> Bool[Array, "*shape"]:
    """`jnp.isin` for a few fixed ids, as comparisons that fuse with what follows."""
    return functools.reduce(jnp.logical_or, (tokens == each for each in ids))


def log_normaliser(logits: Float[Array, "*rows vocab"]) -> Float[Array, "*rows"]:
    """What to subtract to get log-probabilities. A row that allows nothing stays so, not NaN."""
    total = jax.nn.logsumexp(logits, axis=-1)
    return jnp.where(total > -jnp.inf, total, jnp.inf)


def log_softmax(logits: Float[Array, "*rows vocab"]) -> Float[Array, "*rows vocab"]:
    return logits - log_normaliser(logits)[..., None]


def block_size(entries: int, wanted: int = 1) -> int:
    """The power of two that balances the number of blocks against the entries in those chosen."""
    return 2 ** round(math.log2(max(entries / wanted, 1)) / 2)


def block_maxima(values: Float[Array, "*rows vocab"], size: int) -> Float[Array, "*rows blocks"]:
    return _reduce_blocks(values, size, -jnp.inf, jax.lax.max)


def block_sums(values: Float[Array, "*rows vocab"], size: int) -> Float[Array, "*rows blocks"]:
    return _reduce_blocks(values, size, 0.0, jax.lax.add)


def _reduce_blocks(values: Array, size: int, identity: float, operation: Callable) -> Array:
    # A window pads the last block at no cost, whereas padding and reshaping would copy.
    window = (*[1] * (values.ndim - 1), size)
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % size)]
    return jax.lax.reduce_window(values, identity, operation, window, window, padding)


def read_blocks(
    values: Float[Array, "rows vocab"],
    rows: Int[Array, " n"],
    blocks: Int[Array, " n"],
    size: int,
    fill: float = -math.inf,
) -> tuple[Float[Array, "n size"], Int[Array, "n size"]]:
    """The entries of some blocks, and their columns. `fill` makes up a short last block."""
    size = min(size, values.shape[1])
    starts = jnp.minimum(blocks * size, values.shape[1] - size)
    read = jax.vmap(lambda row, start: jax.lax.dynamic_slice(values, (row, start), (1, size))[0])
    columns = starts[:, None] + jnp.arange(size, dtype=starts.dtype)
    return jnp.where(columns >= blocks[:, None] * size, read(rows, starts), fill), columns


def top_k(
    scores: Float[Array, "rows vocab"], k: int
) -> tuple[Float[Array, " k"], Int[Array, " k"], Int[Array, " k"]]:
    """The k largest entries of a matrix, best first, as values, rows and columns.

    They lie in the k blocks with the largest maxima, so only those are searched. Ties go to the
    earlier entry. Places that no finite entry fills hold minus infinity.
    """
    size = block_size(scores.size, k)
    maxima = block_maxima(scores, size)
    _, chosen = jax.lax.top_k(maxima.ravel(), min(k, maxima.size))
    rows, blocks = split_index(jnp.sort(chosen), maxima.shape[1])
    entries, columns = read_blocks(scores, rows, blocks, size)
    padded = jnp.pad(entries.ravel(), (0, max(k - entries.size, 0)), constant_values=-jnp.inf)
    values, places = jax.lax.top_k(padded, k)
    return values, rows[split_index(places, entries.shape[1])[0]], columns.ravel()[places]


def split_index(flat: Int[Array, "*n"], columns: int) -> tuple[Int[Array, "*n"], Int[Array, "*n"]]:
    """Rows and columns. `divmod` would compile a dozen operations for the sake of negatives."""
    divisor = jnp.asarray(columns, flat.dtype)
    return jax.lax.div(flat, divisor), jax.lax.rem(flat, divisor)
