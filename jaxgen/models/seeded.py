"""Flax's random layers, inside the pure functions that decoding and training call."""

import dataclasses
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from jaxgen.decoding.model import sized
from jaxgen.decoding.part import Part


class Seeded(Part):
    """A model with random streams. With a key it is in training mode, and with none it is not.

    A stream counts its draws, and Flax allows no such change inside a scan. So each call goes to a
    copy of the model, whose streams are seeded from the key and the position.
    """

    model: Any
    key: PRNGKeyArray | None = None

    def init(self, source: Any) -> tuple[Any, Any]:
        return self._copy(0).init(source)

    def step(self, memory: Any, state: Any, token: Array, position: Int[Array, ""]) -> Any:
        return self._copy(position + 1).step(memory, state, token, position)

    def features(self, *arguments: Any) -> Any:
        return self._copy(0).features(*arguments)

    def with_max_length(self, max_length: int) -> "Seeded":
        return dataclasses.replace(self, model=sized(self.model, max_length))

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.model, name)

    def _copy(self, place: ArrayLike) -> Any:
        model = nnx.clone(self.model)
        if self.key is not None:
            model.train()
        key = jax.random.fold_in(jax.random.key(0) if self.key is None else self.key, place)
        for number, stream in enumerate(_streams(model)):
            stream.set_value(jax.random.split(jax.random.fold_in(key, number), stream.shape))
        return model


def seeded(model: Any, key: PRNGKeyArray | None = None) -> Any:
    """A model that draws no random numbers stays as it is."""
    return Seeded(model=model, key=key) if _streams(model) else model


def _streams(model: Any) -> list[nnx.RngKey]:
    return [node for _, node in nnx.iter_graph(model) if isinstance(node, nnx.RngKey)]
