"""An LSTM layer whose input projection stays outside the recurrence, as one large product."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float


class Carry(NamedTuple):
    hidden: Float[Array, "size"]
    cell: Float[Array, "size"]  # float32 at any precision: it is a long sum


class LSTM(nnx.Module):
    def __init__(self, input_size: int, size: int, rngs: nnx.Rngs) -> None:
        self.project = nnx.Linear(input_size, 4 * size, rngs=rngs)
        self.recur = nnx.Linear(size, 4 * size, use_bias=False, rngs=rngs)

    def step(self, carry: Carry, projected: Float[Array, "4*size"]) -> Carry:
        gates = projected + self.recur(carry.hidden)
        input_gate, forget_gate, output_gate, candidate = jnp.split(gates, 4)
        # The 1 starts training with the forget gate open.
        kept = nnx.sigmoid(forget_gate + 1) * carry.cell
        cell = kept + nnx.sigmoid(input_gate) * jnp.tanh(candidate)
        return Carry((nnx.sigmoid(output_gate) * jnp.tanh(cell)).astype(projected.dtype), cell)

    def read(
        self,
        carry: Carry,
        inputs: Float[Array, "length input"],
        real: Bool[Array, "length"],
        *,
        backward: bool,
    ) -> tuple[Carry, Float[Array, "length size"]]:
        """The last carry and every hidden state. The carry passes over padding unchanged."""

        def advance(carry: Carry, position: tuple[Array, Array]) -> tuple[Carry, Array]:
            projected, is_real = position
            stepped = self.step(carry, projected)
            carry = jax.tree.map(lambda new, old: jnp.where(is_real, new, old), stepped, carry)
            return carry, carry.hidden

        return jax.lax.scan(advance, carry, (self.project(inputs), real), reverse=backward)
