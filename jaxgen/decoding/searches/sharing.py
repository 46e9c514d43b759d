"""Sharing a beam by progress, after dynamic beam allocation (Post and Vilar 2018).

A hypothesis that has paid for a required phrase scores less than one that has put it off. So each
extension competes only with those that have made at least as much progress.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.arrays import top_k
from jaxgen.decoding.task import Expansion, Task


def best_extensions(
    task: Task, expansion: Expansion, priorities: Float[Array, "rows vocab"], k: int
) -> tuple[Float[Array, " k"], Int[Array, " k"], Int[Array, " k"]]:
    """`top_k(priorities, k)`, but ranked with regard to progress if any processor reports it."""
    overall = top_k(priorities, k)
    progress = task.progress(expansion.parents)
    if progress is None:
        return overall
    _, advancing = progress
    pools = (
        overall,
        _best_of_rows(priorities),
        _best_of_rows(jnp.where(advancing, priorities, -jnp.inf)),
    )
    values, rows, tokens = (jnp.concatenate(parts) for parts in zip(*pools, strict=True))

    index = jnp.arange(values.size)
    is_earlier = index < index[:, None]
    same = (rows == rows[:, None]) & (tokens == tokens[:, None]) & (values > -jnp.inf)
    values = jnp.where((same & is_earlier).any(axis=1), -jnp.inf, values)

    levels, _ = task.progress(task.extend(expansion, rows, tokens))  # type: ignore[misc]
    beats = (values > values[:, None]) | ((values == values[:, None]) & is_earlier)
    rivals_ahead = (beats & (levels >= levels[:, None])).sum(axis=1)
    rivals_ahead = jnp.where(values > -jnp.inf, rivals_ahead, values.size)
    order = jnp.lexsort((-values, rivals_ahead))[:k]
    return values[order], rows[order], tokens[order]


def _best_of_rows(priorities: Float[Array, "rows vocab"]) -> tuple[Array, Array, Array]:
    values, _, tokens = jax.vmap(lambda row: top_k(row[None], 1))(priorities)
    return values[:, 0], jnp.arange(values.size, dtype=tokens.dtype), tokens[:, 0]
