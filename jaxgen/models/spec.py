"""A model apart from its weights, which are trained and stored as a flat dictionary."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxgen.errors import InputError
from jaxgen.models.lstm.monotonic import new_lstm
from jaxgen.models.seeded import seeded

Weights = dict[str, Any]  # arrays, under names such as "decoder/0/recur/kernel"


@dataclass(frozen=True)
class ModelSpec:
    """The model is `constructor(settings, source_size, target_size, rngs)`."""

    settings: Any
    source_size: int
    target_size: int
    constructor: Callable[..., Any] = new_lstm

    @property
    def outline(self) -> Any:
        """The model, with shapes in place of arrays."""
        return _outline(self)

    def abstract_weights(self) -> Weights:
        return _weights_of(self.outline)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: weight.shape for name, weight in self.abstract_weights().items()}

    def parameters(self, within: Callable[[Any], bool] = lambda layer: True) -> set[str]:
        """The names of the weights that are trained, in the layers that `within` accepts."""
        nodes = dict(nnx.iter_graph(self.outline))
        paths = (path for path, node in nodes.items() if isinstance(node, nnx.Param))
        return {_name(path) for path in paths if within(nodes[path[:-1]])}

    @property
    def size(self) -> int:
        shapes = self.shapes()
        return sum(math.prod(shapes[name]) for name in self.parameters())

    def initial_weights(self, seed: int) -> Weights:
        """From the model's own initialisers."""
        if hasattr(self.outline, "draw_weights"):
            return self.outline.draw_weights(self.shapes(), seed)
        return jax.tree.map(np.array, _initialise(self, jax.random.key(seed)))

    def assemble(self, weights: Mapping[str, Any]) -> Any:
        """In evaluation mode. If it has random streams, it can be called only once `seeded`."""

        def fill(path: tuple, node: Any) -> Any:
            if isinstance(node, nnx.RngState):
                return jax.tree.map(lambda shape: np.zeros(shape.shape, np.uint32), node)
            return jax.tree.map(lambda _: weights[_name(path)], node)

        graph, state = nnx.split(self.outline)
        return nnx.merge(graph, nnx.map_state(fill, state))

    def for_decoding(self, weights: Mapping[str, Any]) -> Any:
        model = self.assemble(jax.device_put(weights))
        return seeded(model.for_decoding() if hasattr(model, "for_decoding") else model)

    def check(self, weights: Mapping[str, Any], origin: object) -> None:
        needed, found = self.shapes(), {name: array.shape for name, array in weights.items()}
        for name in needed | found:
            if needed.get(name) != found.get(name):
                raise InputError(
                    f"The weights of {origin} do not fit this {type(self.outline).__name__}: "
                    f"'{name}' is {found.get(name, 'missing')} there and "
                    f"{needed.get(name, 'missing')} here. Use the code that it was trained with."
                )

    def build(self, rngs: nnx.Rngs) -> Any:
        # With jax 0.11, Flax takes a bare array that is being traced for a static value.
        nnx.register_data_type(type(rngs.default.key[...]))
        return self.constructor(self.settings, self.source_size, self.target_size, rngs)


@functools.cache
def _outline(spec: ModelSpec) -> Any:
    model = nnx.eval_shape(lambda: spec.build(nnx.Rngs(0)))
    if nnx.state(model, nnx.BatchStat):
        raise InputError(
            f"{type(model).__name__} keeps statistics of batches, but a model here sees one "
            "example at a time. Use nnx.LayerNorm or nnx.RMSNorm."
        )
    model.eval()
    return model


@functools.partial(jax.jit, static_argnums=0)
def _initialise(spec: ModelSpec, key: jax.Array) -> Weights:
    return _weights_of(spec.build(nnx.Rngs(key)))


def _weights_of(model: Any) -> Weights:
    state = nnx.to_flat_state(nnx.state(model, nnx.Not(nnx.RngState)))
    return {_name(path): jax.tree.leaves(node)[0] for path, node in state}


def _name(path: tuple) -> str:
    return "/".join(map(str, path))
