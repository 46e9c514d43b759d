"""Rows of a table, with a gradient that is the same every time."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def look_up(
    table: Float[Array, "rows *width"], ids: Int[Array, " tokens"]
) -> Float[Array, "tokens *width"]:
    """`table[ids]`, for training.

    A GPU adds up the gradient of a gather in no fixed order, and in bfloat16 if the table is, so a
    resumed run would drift from an unbroken one. A product with one-hot rows has neither fault.
    """
    if jax.default_backend() == "cpu":
        return table[ids]
    return jnp.dot(jax.nn.one_hot(ids, len(table), dtype=table.dtype), table, precision="highest")
