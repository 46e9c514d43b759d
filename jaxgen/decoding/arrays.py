"""Array routines that searches share. Those over the vocabulary neither sort nor copy it."""

import math
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

Tree = TypeVar("Tree")


def take(tree: Tree, index: Any) -> Tree:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def put(tree: Tree, index: Any, values: Tree) -> Tree:
    return jax.tree.map(lambda leaf, value: leaf.at[index].set(value), tree, values)


def repeat(tree: Tree, count: int) -> Tree:
    """Give every leaf a new leading axis."""
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *jnp.shape(leaf))), tree)


def concatenate(*trees: Tree) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *trees)


def where(condition: Bool[Array, "..."], chosen: Tree, otherwise: Tree) -> Tree:
    """`jnp.where` on every leaf, with `condition` lined up with the leading axes."""

    def select(left: Array, right: Array) -> Array:
        trailing = tuple(range(condition.ndim, jnp.ndim(left)))
        return jnp.where(jnp.expand_dims(condition, trailing), left, right)

    return jax.tree.map(select, chosen, otherwise)


def log_normaliser(logits: Float[Array, "*rows vocab"]) -> Float[Array, "*rows"]:
    """What to subtract to get log-probabilities. A row that allows nothing stays so, not NaN."""
    total = jax.nn.logsumexp(logits, axis=-1)
    return jnp.where(total > -jnp.inf, total, jnp.inf)


def in_blocks(values: Float[Array, "*rows vocab"], size: int) -> Float[Array, "*rows blocks size"]:
    """Split the last axis into blocks, filling the last one with minus infinity."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % size)]
    padded = jnp.pad(values, padding, constant_values=-jnp.inf)
    return padded.reshape(*values.shape[:-1], -1, size)


def block_size(entries: int, wanted: int = 1) -> int:
    """The power of two that balances the number of blocks against the entries in those chosen."""
    return 2 ** round(math.log2(max(entries / wanted, 1)) / 2)


def top_k(
    scores: Float[Array, "rows vocab"], k: int
) -> tuple[Float[Array, " k"], Int[Array, " k"], Int[Array, " k"]]:
    """The k largest entries of a matrix, best first, as values, rows and columns.

    They lie in the k blocks with the largest maxima, so only those are searched. Ties go to the
    earlier entry. Places that no finite entry fills hold minus infinity.
    """
    rows, vocab = scores.shape
    size = block_size(rows * vocab, k)
    blocks = in_blocks(scores, size)
    per_row = blocks.shape[1]
    _, chosen = jax.lax.top_k(blocks.max(axis=-1).ravel(), min(k, rows * per_row))
    row, block = jnp.divmod(jnp.sort(chosen), per_row)
    entries = blocks[row, block].ravel()
    entries = jnp.pad(entries, (0, max(k - entries.size, 0)), constant_values=-jnp.inf)
    values, places = jax.lax.top_k(entries, k)
    among, offset = jnp.divmod(places, size)
    return values, row[among], jnp.minimum(block[among] * size + offset, vocab - 1)
