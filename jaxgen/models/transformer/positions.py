"""How a stack knows where a token stands: by an added vector, a rotation or a bias."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxgen.models.lookup import look_up
from jaxgen.models.transformer.config import TransformerConfig

Rotation = tuple[Float[Array, "rows half"], Float[Array, "rows half"]]
"""Cosines and sines."""


def sinusoids(config: TransformerConfig, positions: Int[Array, " rows"]) -> Array:
    angles = _angles(config, positions, config.width)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)


def rotation(config: TransformerConfig, positions: Int[Array, " rows"]) -> Rotation:
    angles = _angles(config, positions, config.head_size)
    return config.rotary_scale * jnp.cos(angles), config.rotary_scale * jnp.sin(angles)


def rotate(heads: Float[Array, "rows heads size"], by: Rotation) -> Float[Array, "rows heads size"]:
    """Rotary positions (Su et al. 2021)."""
    (first, second), (cos, sin) = jnp.split(heads, 2, -1), (part[:, None] for part in by)
    rotated = [first * cos - second * sin, second * cos + first * sin]
    return jnp.concatenate(rotated, -1).astype(heads.dtype)


def bias_by_offset(
    config: TransformerConfig, table: Float[Array, "buckets heads"], is_causal: bool
) -> Float[Array, "offsets heads"]:
    """T5's bias. Near keys have a bucket each, and far ones share them on a logarithmic scale."""
    offsets = np.arange(-config.relative_distance, config.relative_distance + 1)
    per_side = config.relative_buckets // (1 if is_causal else 2)
    near, distances = per_side // 2, np.abs(offsets)
    share = np.log2(np.maximum(distances / near, 1)) / np.log2(config.relative_distance / near)
    far = np.minimum(near + (share * (per_side - near)).astype(int), per_side - 1)
    buckets = np.where(distances < near, distances, far)
    return look_up(table, jnp.asarray(buckets + (offsets > 0) * (not is_causal) * per_side))


def relative_bias(
    by_offset: Float[Array, "offsets heads"], offsets: Int[Array, "#rows keys"]
) -> Float[Array, "heads #rows keys"]:
    """`offsets` are each key's position less the query's."""
    reach = len(by_offset) // 2
    bias = look_up(by_offset, jnp.clip(offsets, -reach, reach).ravel() + reach)
    return bias.T.reshape(-1, *offsets.shape)


def _angles(config: TransformerConfig, positions: Array, size: int) -> Float[Array, "rows half"]:
    frequencies = config.frequencies or 10000 ** (-np.arange(0, size, 2) / size)
    return positions[:, None].astype(jnp.float32) * np.asarray(frequencies, np.float32)
