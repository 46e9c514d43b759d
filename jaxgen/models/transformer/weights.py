"""A Transformer around weights that already exist, under names such as `embedding/embedding`."""

import functools
from collections.abc import Mapping
from typing import Any

from flax import nnx

from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.model import Transformer


def weight_shapes(config: TransformerConfig) -> dict[str, tuple[int, ...]]:
    return {name: shape for name, (_, shape) in _abstract(config)[1].items()}


def assemble(config: TransformerConfig, weights: Mapping[str, Any]) -> Transformer:
    graph, parameters = _abstract(config)
    state = {path: nnx.Param(weights[name]) for name, (path, _) in parameters.items()}
    return nnx.merge(graph, nnx.from_flat_state(state))


@functools.cache
def _abstract(config: TransformerConfig) -> tuple[nnx.GraphDef, dict[str, tuple]]:
    graph, state = nnx.split(nnx.eval_shape(lambda: Transformer(config, nnx.Rngs(0))))
    flat = nnx.to_flat_state(state)
    return graph, {"/".join(map(str, path)): (path, weight.shape) for path, weight in flat}
