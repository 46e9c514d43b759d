"""An encoder-decoder apart from its weights, which are trained and stored as a flat dictionary."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from flax import nnx

from jaxgen.models.lstm.seq2seq import Seq2Seq
from jaxgen.models.lstm.settings import ModelSettings

Weights = dict[str, Any]  # arrays, under names such as "decoder/0/recur/kernel"


@dataclass(frozen=True)
class ModelSpec:
    settings: ModelSettings
    source_size: int
    target_size: int

    def shapes(self) -> dict[str, tuple[int, ...]]:
        _, parameters = _abstract(self)
        return {_name(path): shape for path, shape in parameters.items()}

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def initial_weights(self, seed: int) -> Weights:
        """Drawn with NumPy: the same on every device, and nothing to compile."""
        random = np.random.default_rng(seed)

        def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
            if len(shape) == 1:
                return np.full(shape, name.endswith("scale"), np.float32)
            fan_in = shape[1] if name.endswith("embedding") else shape[0]
            return random.standard_normal(shape, np.float32) * fan_in**-0.5

        return {name: draw(name, shape) for name, shape in sorted(self.shapes().items())}

    def assemble(self, weights: Mapping[str, Any]) -> Seq2Seq:
        graph, parameters = _abstract(self)
        state = {path: nnx.Param(weights[_name(path)]) for path in parameters}
        return nnx.merge(graph, nnx.from_flat_state(state))


@functools.cache
def _abstract(spec: ModelSpec) -> tuple[nnx.GraphDef, dict[tuple, tuple[int, ...]]]:
    model = nnx.eval_shape(
        lambda: Seq2Seq(spec.settings, spec.source_size, spec.target_size, nnx.Rngs(0))
    )
    graph, state = nnx.split(model)
    return graph, {path: parameter.shape for path, parameter in nnx.to_flat_state(state)}


def _name(path: tuple) -> str:
    return "/".join(map(str, path))
