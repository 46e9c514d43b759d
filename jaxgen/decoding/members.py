"""What a step model says of its tokens, with the defaults for what it leaves out."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.model import StepModel
from jaxgen.decoding.part import DecodingError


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
