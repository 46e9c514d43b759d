"""Step models from the functions that other code already has."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from jaxgen.decoding.arrays import take, where
from jaxgen.decoding.part import DecodingError, Part, integer, static

Scalar = Int[Array, ""]
Logits = Float[Array, " vocab"]


class _Adapter(Part):
    """Its functions are compiled in: pass the same objects again, and nothing recompiles."""

    params: PyTree
    bos_id: int = integer(low=0)
    eos_id: int = integer(low=0)
    eos_ids: tuple[int, ...] = static(default=())
    max_length: int = integer(default=1)
    """Decoders set this."""

    def with_max_length(self, max_length: int) -> Self:
        return dataclasses.replace(self, max_length=max_length)


class PrefixModel(_Adapter):
    """A function of the whole prefix, with no cache. Each step runs it again.

    `logits(params, memory, tokens)` gives `[max_length, vocab]`, where row `i` is for the token
    after `tokens[i]` and must not depend on later ones. `tokens` starts with `bos_id`. Memory is
    the source, or else what `encode(params, source)` gives, which runs once.
    """

    logits: Callable = static()
    encode: Callable | None = static(default=None)

    def init(self, source: Any) -> tuple[Any, Int[Array, " max_length"]]:
        memory = source if self.encode is None else self.encode(self.params, source)
        return memory, jnp.zeros(self.max_length, jnp.int32)

    def step(
        self, memory: Any, state: Array, token: Scalar, position: Scalar
    ) -> tuple[Logits, Array]:
        tokens = state.at[position].set(token)
        logits = self.logits(self.params, memory, tokens)
        if logits.shape[:-1] != tokens.shape:
            raise DecodingError(
                f"logits must give a row for each of the {tokens.size} tokens, "
                f"but it gave shape {logits.shape}."
            )
        return logits[position], tokens


class LanguageModel(_Adapter):
    """A decoder-only model. Its sources are prompts, padded on either side with `pad_id`.

    `start(params, length)` gives the state before any token, with room for `length` of them.
    `advance(params, state, token, position)` gives the next token's logits and the new state.

    The model sees `bos_id` at position 0, then the prompt without its padding, then the output.
    With `add_bos=False` the prompt comes first, and only an empty one is replaced by `bos_id`.

    With `prefill(params, tokens, length)`, a prompt is read in one pass, into a memory that its
    hypotheses share. It gets tokens of which the first `length` count: all but the prompt's last,
    which the first step reads. Then `start` makes room for the output alone, and `advance` is
    called as `advance(params, memory, state, token, position)`.
    """

    start: Callable = static()
    advance: Callable = static()
    prefill: Callable | None = static(default=None)
    pad_id: int = integer(low=-(2**31))
    add_bos: bool = static(default=True)

    def init(self, source: Int[Array, " prompt"]) -> tuple[tuple, Any]:
        """Reads all of the prompt but its last token, which is the first step's."""
        is_real = source != self.pad_id
        wants_bos = self.add_bos | ~is_real.any()
        is_real, tokens = jnp.append(wants_bos, is_real), jnp.append(self.bos_id, source)
        tokens = tokens[jnp.argsort(~is_real, stable=True)].astype(jnp.int32)
        last = is_real.sum(dtype=jnp.int32) - 1
        if self.prefill is not None:
            memory = self.prefill(self.params, tokens, last)
            return (tokens[last], last, memory), self.start(self.params, self.max_length)

        def read(position: Scalar, state: Any) -> Any:
            _, after = self.advance(self.params, state, tokens[position], position)
            return where(position < last, after, state)

        state = self.start(self.params, source.size + self.max_length)
        return (tokens[last], last), jax.lax.fori_loop(0, source.size, read, state)

    def step(
        self, memory: tuple, state: Any, token: Scalar, position: Scalar
    ) -> tuple[Logits, Any]:
        last_token, offset, *prompt = memory
        token = jnp.where(position == 0, last_token, token)
        return self.advance(self.params, *prompt, state, token, offset + position)

    def prompt_tokens(self, source: Int[Array, " prompt"]) -> Int[Array, " prompt"]:
        return jnp.where(source == self.pad_id, -1, source)


class BatchedModel(_Adapter):
    """Functions written for a batch, in the style of T5X and of Flax's examples.

    `start(params, sources, max_length)` gives the memory and the empty cache.
    `tokens_to_logits(params, memory, tokens, cache)` takes tokens `[batch, 1]`, and gives logits
    `[batch, vocab]` or `[batch, 1, vocab]`, and the new cache.

    Each is called on a batch of one under `vmap`. So the cache may hold an index with no batch
    axis, or keep its batch on any axis, and nothing has to be tiled for the beam.
    """

    start: Callable = static()
    tokens_to_logits: Callable = static()

    def init(self, source: Any) -> tuple[Any, Any]:
        return self.start(self.params, take(source, None), self.max_length)

    def step(self, memory: Any, state: Any, token: Scalar, position: Scalar) -> tuple[Logits, Any]:
        logits, cache = self.tokens_to_logits(self.params, memory, token.reshape(1, 1), state)
        if logits.shape[:-1] not in ((1,), (1, 1)):
            raise DecodingError(
                "tokens_to_logits must give one row of logits for a batch of one token, "
                f"but it gave shape {logits.shape}."
            )
        return logits.ravel(), cache
