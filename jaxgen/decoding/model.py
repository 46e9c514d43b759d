"""What a decoder needs of a model: a step function for one example and one hypothesis."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from jaxgen.decoding.part import DecodingError, Part, integer, static


class StepModel(Protocol):
    """A pytree with static `bos_id` and `eos_id`, written with no batch or beam axis.

    Memory is constant for a source, and is never copied per hypothesis. State belongs to one
    hypothesis, and keeps its shapes and dtypes from step to step. These members are optional:

    - `attention(memory, state)` gives the weights over the source of the step that made `state`.
    - `with_max_length(max_length)` gives a model that is ready for so many steps, for instance
      with a key-value cache of that size.
    - `eos_ids` lists every token that ends an output.
    - `prompt_tokens(source)` gives the tokens that stand before the output, negative for padding.
    - `memory_of(source, encoding)` gives the memory from a row of `decode`'s `encodings`.
    - `features_of(memory, previous)` and `logits_of(features)` give the logits after each of the
      `previous` tokens in one pass, which scores a known target sooner than steps do.
    - `init_beam(memory, rows)` and `step_beam(memory, shared, states, tokens, position)` advance
      all of a beam's hypotheses at once, around a state that they share and that is never
      reordered. They give `(shared, states)`, or None to decline, and `(logits, shared, states)`.
    """

    @property
    def bos_id(self) -> int: ...

    @property
    def eos_id(self) -> int: ...

    def init(self, source: Any) -> tuple[Any, Any]:
        """The memory of a source, and the state before the first token."""

    def step(
        self, memory: Any, state: Any, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, " vocab"], Any]:
        """Logits for the token after `token`, which at position 0 is `bos_id`; the new state."""


class FunctionModel(Part):
    """A step model made of plain functions, each of which takes `params` first.

    `init(params, source) -> (memory, state)`
    `step(params, memory, state, token, position) -> (logits, state)`
    `attention(params, memory, state) -> weights`, if there are any
    """

    params: PyTree
    init_function: Callable = static()
    step_function: Callable = static()
    attention_function: Callable | None = static()
    bos_id: int = integer(low=0)
    eos_id: int = integer(low=0)
    eos_ids: tuple[int, ...] = static()

    def __init__(
        self,
        params: PyTree,
        *,
        init: Callable,
        step: Callable,
        bos_id: int,
        eos_id: int,
        eos_ids: Sequence[int] = (),
        attention: Callable | None = None,
    ) -> None:
        self.__dict__.update(params=params, bos_id=bos_id, eos_id=eos_id, eos_ids=tuple(eos_ids))
        self.__dict__.update(init_function=init, step_function=step, attention_function=attention)
        self.__post_init__()

    def init(self, source: Any) -> tuple[Any, Any]:
        return self.init_function(self.params, source)

    def step(
        self, memory: Any, state: Any, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, " vocab"], Any]:
        return self.step_function(self.params, memory, state, token, position)

    def attention(self, memory: Any, state: Any) -> Float[Array, " source"] | None:
        if self.attention_function is None:
            return None
        return self.attention_function(self.params, memory, state)


def sized(model: StepModel, max_length: int) -> StepModel:
    """The model, ready for `max_length` steps."""
    return model.with_max_length(max_length) if hasattr(model, "with_max_length") else model


def weight_count(model: StepModel) -> int:
    return sum(map(np.size, jax.tree.leaves(model)))


def first_step_shapes(model: StepModel, source_length: int, max_length: int) -> tuple:
    """The shapes of the memory, the state and the logits, for a source of token ids."""
    source = jax.ShapeDtypeStruct((source_length,), jnp.int32)
    return _first_step.eval_shape(model, source, max_length)


@functools.partial(jax.jit, static_argnums=2)
def _first_step(model: StepModel, source: Array, max_length: int) -> tuple:
    model = sized(model, max_length)
    memory, state = model.init(source)
    return memory, state, model.step(memory, state, jnp.int32(0), jnp.int32(0))[0]


def eos_ids_of(model: StepModel) -> tuple[int, ...]:
    """Every token that ends an output, with `eos_id` first."""
    return tuple(dict.fromkeys((model.eos_id, *getattr(model, "eos_ids", ()))))


def prompt_of(model: StepModel, source: Any) -> Int[Array, " prompt"]:
    """The tokens that stand before the output, with all of the padding moved to the front."""
    if not hasattr(model, "prompt_tokens"):
        return jnp.array([model.bos_id], jnp.int32)
    tokens = jnp.maximum(model.prompt_tokens(source), -1).astype(jnp.int32)
    return tokens[jnp.argsort(tokens >= 0, stable=True)]


def checked_logits(model: StepModel, logits: Array) -> Float[Array, " vocab"]:
    eos_id = max(eos_ids_of(model))
    if logits.ndim != 1 or logits.size <= eos_id:
        raise DecodingError(
            f"step must give one logit per token, eos_id={eos_id} among them, "
            f"but it gave shape {logits.shape}."
        )
    return logits.astype(jnp.float32)


def init_beam(model: StepModel, memory: Any, rows: int) -> tuple[Any, Any] | None:
    """The state that `rows` hypotheses share, and their own states, if the model has such."""
    return model.init_beam(memory, rows) if hasattr(model, "init_beam") else None


def step_rows(
    model: Any,
    memory: Any,
    shared: Any,
    states: Any,
    tokens: Int[Array, " rows"],
    positions: Int[Array, " rows"],
) -> tuple[Float[Array, "rows vocab"], Any, Any]:
    """One step of each hypothesis: the logits, the shared state, and their own states."""
    if shared is not None:  # Only those that have ended lag behind.
        return model.step_beam(memory, shared, states, tokens, positions.max())
    logits, states = jax.vmap(functools.partial(model.step, memory))(states, tokens, positions)
    return logits, None, states


def attention_of(model: StepModel, memory: Any, state: Any) -> Float[Array, " source"]:
    weights = model.attention(memory, state) if hasattr(model, "attention") else None
    if weights is None:
        raise DecodingError(
            "Coverage and attention maps need a model with attention; this has none."
        )
    return weights.astype("float32")
