"""Several models as one."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.arrays import log_softmax
from jaxgen.decoding.model import StepModel, eos_ids_of, prompt_of, sized
from jaxgen.decoding.part import DecodingError, Part, choice


class Ensemble(Part):
    """Models with one vocabulary, as one model: the mean of their next-token distributions."""

    models: tuple[StepModel, ...]
    mean: str = choice(default="arithmetic", among=("arithmetic", "geometric"))

    def __init__(self, models: Sequence[StepModel], *, mean: str = "arithmetic") -> None:
        self.__dict__.update(models=tuple(models), mean=mean)
        self.__post_init__()
        ids = [(model.bos_id, model.eos_id) for model in self.models]
        if len(set(ids)) != 1:
            raise DecodingError(f"An ensemble needs models with the same bos_id and eos_id: {ids}.")

    @property
    def bos_id(self) -> int:
        return self.models[0].bos_id

    @property
    def eos_id(self) -> int:
        return self.models[0].eos_id

    @property
    def eos_ids(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(end for model in self.models for end in eos_ids_of(model)))

    def prompt_tokens(self, source: Any) -> Int[Array, " prompt"]:
        return prompt_of(self.models[0], source)

    def with_max_length(self, max_length: int) -> "Ensemble":
        return dataclasses.replace(self, models=tuple(sized(m, max_length) for m in self.models))

    def init(self, source: Any) -> tuple[tuple, tuple]:
        memories, states = zip(*(model.init(source) for model in self.models), strict=True)
        return memories, states

    def step(
        self, memory: tuple, state: tuple, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, " vocab"], tuple]:
        members = zip(self.models, memory, state, strict=True)
        steps = [model.step(held, own, token, position) for model, held, own in members]
        logits, states = zip(*steps, strict=True)
        check_vocabularies(*logits)
        each = jnp.stack([log_softmax(member.astype(jnp.float32)) for member in logits])
        if self.mean == "geometric":
            return each.mean(axis=0), states
        return jax.nn.logsumexp(each, axis=0) - math.log(len(each)), states

    def attention(self, memory: tuple, state: tuple) -> Float[Array, " source"] | None:
        """The mean over the models that have any."""
        members = zip(self.models, memory, state, strict=True)
        each = [model.attention(*own) for model, *own in members if hasattr(model, "attention")]
        weights = [member for member in each if member is not None]
        return jnp.stack(weights).mean(axis=0) if weights else None


def check_vocabularies(*logits: Array) -> None:
    sizes = [each.size for each in logits]
    if len(set(sizes)) != 1:
        raise DecodingError(f"The models must share a vocabulary, but theirs have sizes {sizes}.")
