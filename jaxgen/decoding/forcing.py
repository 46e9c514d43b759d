"""Teacher forcing, as a decoder that is told its outputs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxgen.decoding.decoder import Decoder
from jaxgen.decoding.model import attention_of
from jaxgen.decoding.part import static
from jaxgen.decoding.task import Prefixes, Task


class Forced(NamedTuple):
    token_log_probs: Float[Array, "n max_length"]
    attention: Float[Array, "n max_length source"] | None


class TeacherForcing(Decoder):
    """Follows `task.given`, which holds tokens `[n, max_length]` and their lengths `[n]`."""

    attention: bool = static(default=False)

    def start(self, task: Task) -> tuple[Prefixes, Forced]:
        tokens, lengths = task.given
        prefixes = task.root(lengths.size)
        weights = self._weights(task, prefixes)
        attention = None if weights is None else jnp.zeros((*tokens.shape, weights.shape[1]), "f")
        return prefixes, Forced(jnp.zeros(tokens.shape, jnp.float32), attention)

    def advance(self, task: Task, search: tuple[Prefixes, Forced]) -> tuple[Prefixes, Forced]:
        (prefixes, forced), (targets, lengths) = search, task.given
        position, rows = prefixes.length[0], jnp.arange(lengths.size)
        expansion = task.expand(prefixes, force_end=False)
        prefixes = task.extend(expansion, rows, targets[:, position])
        new = Forced(expansion.scores[rows, targets[:, position]], self._weights(task, prefixes))

        def record(buffer: Array, values: Array) -> Array:
            return buffer.at[:, position].set(jnp.where(position < lengths, values.T, 0).T)

        return prefixes, jax.tree.map(record, forced, new)

    def done(self, task: Task, search: tuple[Prefixes, Forced]) -> Bool[Array, ""]:
        return search[0].length[0] >= task.limit

    def finish(self, task: Task, search: tuple[Prefixes, Forced]) -> Forced:
        return search[1]

    def _weights(self, task: Task, prefixes: Prefixes) -> Float[Array, "n source"] | None:
        if not self.attention:
            return None
        return jax.vmap(lambda one: attention_of(task.model, task.encoded.memory, one.model_state))(
            prefixes
        )
