"""The decoder's keys and values so far, for all of a beam's hypotheses together.

Each step appends one entry for each hypothesis, and no entry ever moves. A hypothesis records which
entry is its own at each position, and masks the others. So reordering a beam copies only those
records. A lone hypothesis is a beam of one.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.cache import batch_maximum
from jaxgen.decoding.part import Part
from jaxgen.models.transformer.attention import Attended, KeysAndValues, Queries, attend
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.positions import relative_bias


def empty_cache(
    config: TransformerConfig, rows: int, max_length: int, dtype: jnp.dtype
) -> tuple[tuple[KeysAndValues, ...], Int[Array, "rows room"]]:
    """Each layer's entries, in blocks of positions, and the hypotheses' ancestors."""
    # A CPU pays for the entries that it reads, and an accelerator for the turns of a loop.
    block = min(max_length, max(8, 32 // rows) if jax.default_backend() == "cpu" else 128)
    blocks, heads, size = -(-max_length // block), config.key_value_heads, config.head_size
    entries = KeysAndValues(
        jnp.zeros((blocks, heads, size, block * rows), dtype),
        jnp.zeros((blocks, heads, block * rows, size), dtype),
    )
    return (entries,) * config.decoder_layers, jnp.full((rows, blocks * block), -1, jnp.int16)


class OneStep(Part):
    """Causal self-attention for the hypotheses' newest position.

    Attributes:
        ancestors: The row whose entry each hypothesis sees at each position, or -1 for none.
    """

    position: Int[Array, ""]
    ancestors: Int[Array, "rows room"]
    by_offset: Float[Array, "offsets heads"] | None

    def __call__(
        self, queries: Queries, new: KeysAndValues, cache: KeysAndValues
    ) -> tuple[Attended, KeysAndValues]:
        (rows, room), blocks = self.ancestors.shape, len(cache.keys)
        block = room // blocks
        last, first_free = self.position // block, self.position % block * rows
        cache = KeysAndValues(
            jax.lax.dynamic_update_slice(cache.keys, new.keys[None], (last, 0, 0, first_free)),
            jax.lax.dynamic_update_slice(cache.values, new.values[None], (last, 0, first_free, 0)),
        )

        def over_block(index: Int[Array, ""] | int) -> Attended:
            ancestors = jax.lax.dynamic_slice_in_dim(self.ancestors, index * block, block, axis=1)
            visible = (ancestors[..., None] == jnp.arange(rows)).reshape(rows, -1)
            bias = None
            if self.by_offset is not None:
                offsets = index * block + jnp.arange(block) - self.position
                bias = jnp.repeat(relative_bias(self.by_offset, offsets[None]), rows, axis=-1)
            entries = KeysAndValues(cache.keys[index], cache.values[index])
            return attend(queries, entries, visible, bias)[0]

        if blocks == 1:
            return over_block(0), cache
        filled = batch_maximum(last)

        def visit(index: Int[Array, ""], so_far: Attended) -> Attended:
            # A loop that ended at `filled` would have no gradient.
            return jax.lax.cond(
                index <= filled, lambda: so_far.merged(over_block(index)), lambda: so_far
            )

        return jax.lax.fori_loop(0, blocks, visit, Attended.nothing(queries)), cache
