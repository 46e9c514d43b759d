"""Rows of a table, with a gradient that is the same every time."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding import platforms


def look_up(
    table: Float[Array, "rows *width"], ids: Int[Array, " tokens"]
) -> Float[Array, "tokens *width"]:
    """`table[ids]`.

    A GPU adds up the gradient of a gather in no fixed order, and in bfloat16 if the table is, so a
    resumed run would drift from an unbroken one. A product with one-hot rows has neither fault.
    """
    return table[ids] if platforms.current().ordered_scatter else _gather(table, ids)


@jax.custom_jvp
def _gather(table: Array, ids: Array) -> Array:
    return jnp.asarray(table)[ids]


@_gather.defjvp
def _as_product(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    table, ids = primals
    one_hot = jax.nn.one_hot(ids, len(table), dtype=table.dtype)
    return _gather(table, ids), jnp.dot(one_hot, tangents[0], precision="highest")
