"""Softmax attention, over keys that may come in several parts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxgen.decoding.part import Part, static
from jaxgen.models.transformer.positions import relative_bias

MASKED = -1e30  # Not minus infinity, so that a query that sees nothing gives no NaN.
_QUERIES_AT_ONCE = 64  # keeps memory linear in the length
_SHORT, _LONGEST_AT_ONCE = 384, 1024  # lengths that attend in one piece, if `in_parts` and if not

Queries = Float[Array, "key_heads group rows size"]
"""Already scaled. The heads of a group share their keys and values."""


class KeysAndValues(NamedTuple):
    """Each is laid out as the right operand of its product."""

    keys: Float[Array, "*blocks key_heads size length"]
    values: Float[Array, "*blocks key_heads length size"]

    @classmethod
    def of(
        cls, keys: Float[Array, "length heads size"], values: Float[Array, "length heads size"]
    ) -> "KeysAndValues":
        return cls(keys.transpose(1, 2, 0), values.transpose(1, 0, 2))

    def joined(self) -> "KeysAndValues":
        """The blocks, end to end."""
        return KeysAndValues(jnp.concatenate(self.keys, -1), jnp.concatenate(self.values, -2))


class Attended(NamedTuple):
    """Attention over some keys, before the division that completes the softmax."""

    weighted: Float[Array, "key_heads group rows size"]
    peak: Float[Array, "key_heads group rows 1"]
    total: Float[Array, "key_heads group rows 1"]

    @classmethod
    def nothing(cls, queries: Queries) -> "Attended":
        zeros = jnp.zeros(queries.shape, jnp.float32)
        return cls(zeros, zeros[..., :1] + MASKED, zeros[..., :1])

    def merged(self, other: "Attended") -> "Attended":
        """Attention over the keys of both."""
        peak = jnp.maximum(self.peak, other.peak)
        own, others = jnp.exp(self.peak - peak), jnp.exp(other.peak - peak)
        weighted = own * self.weighted + others * other.weighted
        return Attended(weighted, peak, own * self.total + others * other.total)

    def joined(self) -> Float[Array, "rows inner"]:
        """The heads' outputs, side by side."""
        outputs = (self.weighted / self.total).transpose(2, 0, 1, 3)
        return outputs.reshape(len(outputs), -1)


def attend(
    queries: Queries,
    known: KeysAndValues,
    visible: Bool[Array, "#rows length"],
    bias: Float[Array, "heads #rows length"] | None = None,
) -> tuple[Attended, Float[Array, "rows length"]]:
    """Also gives the weights, averaged over the heads."""
    scores = _product("hgqd,hds->hgqs", queries, known.keys)
    if bias is not None:
        scores += bias.reshape(*scores.shape[:2], *bias.shape[1:])
    scores = jnp.where(visible, scores, MASKED)
    peak = jax.lax.stop_gradient(scores.max(-1, keepdims=True))
    weights = jnp.exp(scores - peak)
    total = weights.sum(-1, keepdims=True)
    weighted = _product("hgqs,hsd->hgqd", weights, known.values)
    return Attended(weighted, peak, total), (weights / total).mean((0, 1))


class WholeSequence(Part):
    """Self-attention with every position at hand.

    Attributes:
        texts: The number of each token's text, or a negative one for padding. A token attends only
            to its own text.
        in_parts: Take a few queries at a time even at moderate lengths, so that their scores stay
            in a CPU's cache. A gradient would keep them all anyway.
    """

    texts: Int[Array, " length"]
    is_causal: bool = static()
    by_offset: Float[Array, "offsets heads"] | None
    in_parts: bool = static()

    def __call__(
        self, queries: Queries, new: KeysAndValues, cache: None
    ) -> tuple[Attended, KeysAndValues]:
        places = jnp.arange(self.texts.size)

        def from_places(queries: Queries, own: Int[Array, " rows"]) -> Attended:
            offsets = places - own[:, None]
            visible = (self.texts == self.texts[own, None]) & (self.texts >= 0)
            visible &= (offsets <= 0) | (not self.is_causal)
            bias = None if self.by_offset is None else relative_bias(self.by_offset, offsets)
            return attend(queries, new, visible, bias)[0]

        def from_place(place: Int[Array, ""]) -> Attended:
            return from_places(queries[:, :, place, None], place[None])

        if places.size <= (_SHORT if self.in_parts else _LONGEST_AT_ONCE):
            return from_places(queries, places), new
        each = jax.lax.map(from_place, places, batch_size=_QUERIES_AT_ONCE)
        return jax.tree.map(lambda part: jnp.moveaxis(part[:, :, :, 0], 0, 2), each), new


def _product(subscripts: str, left: Array, kept: Array) -> Array:
    return jnp.einsum(subscripts, left.astype(kept.dtype), kept, preferred_element_type=jnp.float32)
