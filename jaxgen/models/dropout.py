"""Dropout whose masks are a hash of a seed and a place.

The hash fuses into the arithmetic around it; `jax.random.bernoulli` costs more than the layers it
would mask. Each example has its own seed, so its masks do not depend on the device it lands on.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, UInt32


def _scramble(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser: each input bit flips each output bit about half the time."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


class Dropout(NamedTuple):
    seed: UInt32[Array, ""] | None = None
    rate: Float[ArrayLike, ""] = 0.0

    def fork(self, site: ArrayLike) -> "Dropout":
        """An independent dropout for one layer or one position."""
        if self.seed is None:
            return self
        return self._replace(seed=_scramble(_scramble(self.seed) + jnp.uint32(site)))

    def __call__(self, values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if self.seed is None:
            return values
        places = jnp.arange(values.size, dtype=jnp.uint32).reshape(values.shape)
        draws = (_scramble(self.seed + places) >> 8).astype(jnp.int32)
        kept = draws >= jnp.int32(self.rate * 2**24)
        return jnp.where(kept, values * jnp.asarray(1 / (1 - self.rate), values.dtype), 0)


NO_DROPOUT = Dropout()
