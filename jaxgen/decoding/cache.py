"""A key-value cache that costs what it holds, not what it has room for."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from jaxgen.decoding import platforms
from jaxgen.decoding.part import Part


class Cache(Part):
    """Model state with an entry for each position so far. What lies past `length` is undefined.

    A plain array in the state is copied whole whenever a beam is reordered. This is reordered in
    place and read a block at a time, and both stop at the longest hypothesis in the batch.
    """

    entries: PyTree[Array]
    length: Int[Array, ""]

    @classmethod
    def empty(cls, max_length: int, entry: PyTree) -> "Cache":
        """Room for `max_length` entries with the shapes and dtypes of `entry`."""
        room = -(-max_length // _block_size()) * _block_size()
        entries = jax.tree.map(lambda leaf: jnp.zeros((room, *leaf.shape), leaf.dtype), entry)
        return cls(entries=entries, length=jnp.int32(0))

    def write(self, position: Int[Array, ""], entry: PyTree) -> "Cache":
        """The cache with `entry` as its last."""
        entries = jax.tree.map(lambda all_, new: all_.at[position].set(new), self.entries, entry)
        return Cache(entries=entries, length=jnp.asarray(position + 1, jnp.int32))

    def fold[Carry](
        self, update: Callable[[Carry, PyTree, Int[Array, " block"]], Carry], start: Carry
    ) -> Carry:
        """Calls `update(carry, entries, positions)` on each block, from the first.

        It must ignore positions from `length` on, and a block may hold nothing else.
        """

        def visit(first: Array, size: int, carry: Carry) -> Carry:
            block = jax.tree.map(
                lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, first, size), self.entries
            )
            return update(carry, block, first + jnp.arange(size))

        return self._for_blocks(self.length, visit, start)

    def __getitem__(self, index: Any) -> "Cache":
        """Some of a stack of caches."""
        if self.length.ndim != 1 or jnp.shape(index) != self.length.shape:
            return jax.tree.map(lambda leaf: leaf[index], self)

        @jax.named_scope("reorder_cache")
        def reorder(first: Array, size: int, entries: PyTree) -> PyTree:
            def of_leaf(leaf: Array) -> Array:
                block = jax.lax.dynamic_slice_in_dim(leaf, first, size, axis=1)
                return jax.lax.dynamic_update_slice_in_dim(leaf, block[index], first, axis=1)

            return jax.tree.map(of_leaf, entries)

        length = self.length[index]
        moved = length.max(where=index != jnp.arange(index.size), initial=0)
        return Cache(entries=self._for_blocks(moved, reorder, self.entries), length=length)

    def _for_blocks[Carry](self, length: Int[Array, ""], visit: Callable, start: Carry) -> Carry:
        size = _block_size()
        blocks = (batch_maximum(length) + size - 1) // size
        return jax.lax.fori_loop(0, blocks, lambda n, carry: visit(n * size, size, carry), start)


def _block_size() -> int:
    """Reading unused entries is the main cost on a CPU, and loop iterations on an accelerator."""
    return 4 if platforms.current().cheap_loops else 32


@jax.custom_batching.custom_vmap
def batch_maximum(value: Int[Array, ""]) -> Int[Array, ""]:
    """The largest over every enclosing `vmap`.

    A loop whose end differed within a batch would copy all that it carries at each iteration.
    """
    return value


@batch_maximum.def_vmap
def _over_one_axis(size: int, is_batched: list[bool], values: Array) -> tuple[Array, bool]:
    return batch_maximum(values.max()), False
