"""The decoder's keys and values so far, for all of a beam's hypotheses together.

Each step appends one entry for each hypothesis, and no entry ever moves. A hypothesis records which
entry is its own at each position, and masks the others. So reordering a beam copies only those
records. A lone hypothesis is a beam of one.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding import platforms
from jaxgen.decoding.arrays import split_index, take
from jaxgen.decoding.part import Part
from jaxgen.models.transformer.attention import Attended, KeysAndValues, Queries, attend
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.positions import relative_bias

_BLOCK = 24_576  # floats of keys in a beam's block: enough work for one loop iteration
_GROUP = 100_000  # floats of keys that are read at once: few enough to stay in a core's cache


def empty_cache(
    config: TransformerConfig, rows: int, max_length: int, dtype: jnp.dtype
) -> tuple[tuple[KeysAndValues, ...], Int[Array, "rows room"]]:
    """Each layer's entries, in blocks of positions, and the hypotheses' ancestors."""
    heads, size = config.key_value_heads, config.head_size
    # Reading unused entries is the main cost on a CPU, and loop iterations on an accelerator.
    small = min(max(_BLOCK // (rows * heads * size), 8), 32)
    block = min(small if platforms.current().cheap_loops else 128, max_length)
    blocks = -(-max_length // block)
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
        new = jax.tree.map(lambda part: part.astype(cache.keys.dtype), new)
        last, place = split_index(self.position, room // blocks)
        cache = KeysAndValues(
            jax.lax.dynamic_update_slice(cache.keys, new.keys[None], (last, 0, 0, place * rows)),
            jax.lax.dynamic_update_slice(
                cache.values, new.values[None], (last, 0, place * rows, 0)
            ),
        )
        if blocks == 1:
            return self.over_block(queries, take(cache, 0), 0), cache
        return take(_over_filled(*take((self, queries, cache), None)), 0), cache

    def over_block(self, queries: Queries, entries: KeysAndValues, index: Array | int) -> Attended:
        rows = len(self.ancestors)
        block = entries.keys.shape[-1] // rows
        ancestors = jax.lax.dynamic_slice_in_dim(self.ancestors, index * block, block, axis=1)
        visible = (ancestors[..., None] == jnp.arange(rows)).reshape(rows, -1)
        bias = None
        if self.by_offset is not None:
            offsets = index * block + jnp.arange(block) - self.position
            bias = jnp.repeat(relative_bias(self.by_offset, offsets[None]), rows, axis=-1)
        return attend(queries, entries, visible, bias)[0]


def _over_every_block(steps: OneStep, queries: Queries, caches: KeysAndValues) -> Attended:
    """Here and below, each argument has a leading axis of beams."""

    def of_beam(step: OneStep, queries: Queries, cache: KeysAndValues) -> Attended:
        return step.over_block(queries, cache.joined(), 0)

    return jax.vmap(of_beam)(steps, queries, caches)


@jax.custom_batching.custom_vmap
def _in_groups(steps: OneStep, queries: Queries, caches: KeysAndValues) -> Attended:
    """Beams of like length go together, and read only the blocks that one of them has filled."""
    beams, blocks = caches.keys.shape[:2]
    lasts = steps.position // (steps.ancestors.shape[-1] // blocks)
    in_cache = max(1, _GROUP * beams * blocks // caches.keys.size)
    most = in_cache if platforms.current().cheap_loops else beams
    size = max(n for n in range(1, min(most, beams) + 1) if beams % n == 0)

    def of_group(group: Int[Array, " size"] | slice) -> Attended:
        own_steps, own_queries = take((steps, queries), group)

        def visit(index: Int[Array, ""], so_far: Attended) -> Attended:
            over_block = jax.vmap(OneStep.over_block, (0, 0, 0, None))
            return so_far.merged(
                over_block(own_steps, own_queries, take(caches, (group, index)), index)
            )

        return jax.lax.fori_loop(0, lasts[group].max() + 1, visit, Attended.nothing(own_queries))

    if size == beams:
        return of_group(slice(None))
    order = jnp.argsort(lasts)
    return take(
        jax.lax.map(of_group, order.reshape(-1, size)), split_index(jnp.argsort(order), size)
    )


@_in_groups.def_vmap
def _as_more_beams(size: int, is_batched: list, *arguments: Any) -> tuple[Attended, Attended]:
    def flat(leaf: Array, has_axis: bool) -> Array:
        return jax.lax.collapse(leaf if has_axis else jax.lax.broadcast(leaf, [size]), 0, 2)

    found = _in_groups(*jax.tree.map(flat, list(arguments), is_batched))
    unflat = jax.tree.map(lambda leaf: leaf.reshape(size, -1, *leaf.shape[1:]), found)
    return unflat, jax.tree.map(lambda _: True, unflat)


# A loop of varying length has no gradient, so derivatives read every block instead.
_over_filled = jax.custom_jvp(lambda *arguments: _in_groups(*arguments))
_over_filled.defjvp(lambda primals, tangents: jax.jvp(_over_every_block, primals, tangents))
