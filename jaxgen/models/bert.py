"""The encoder of BERT, DistilBERT, RoBERTa and XLM-R, for inference.

A row holds several texts end to end, and attention stays within each. So rows have one width
and almost no padding, and one compiled layer serves every layer and every batch.
"""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxgen.errors import InputError
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.pretrained.tensors import list_tensors

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert")

# Each part of a layer under BERT's name, which RoBERTa shares, and under DistilBERT's.
_PARTS = {
    "query": ("attention.self.query", "attention.q_lin"),
    "key": ("attention.self.key", "attention.k_lin"),
    "value": ("attention.self.value", "attention.v_lin"),
    "attended": ("attention.output.dense", "attention.out_lin"),
    "attended_norm": ("attention.output.LayerNorm", "sa_layer_norm"),
    "up": ("intermediate.dense", "ffn.lin1"),
    "down": ("output.dense", "ffn.lin2"),
    "down_norm": ("output.LayerNorm", "output_layer_norm"),
}


class Affine(NamedTuple):
    weight: Array
    bias: Array


@dataclass(frozen=True)
class Bert:
    words: Float[np.ndarray, "vocabulary width"]
    positions: Float[np.ndarray, "max_length width"]
    norm: Affine
    layers: list[dict[str, Affine]]
    heads: int
    epsilon: float

    @classmethod
    def load(cls, model: Pretrained, layers: int | None = None) -> Self:
        """Read the first `layers` layers, or all of them."""
        config = model.config()
        family = config.get("model_type")
        activation = config.get("hidden_act", config.get("activation"))
        positions = config.get("position_embedding_type") or "absolute"
        if family not in FAMILIES or (activation, positions) != ("gelu", "absolute"):
            raise InputError(
                f"{model.name} is a '{family}' model. Choose one of the kinds "
                f"{', '.join(FAMILIES)}, with GELU and absolute positions."
            )
        distilled = family == "distilbert"
        depth = config["n_layers" if distilled else "num_hidden_layers"]
        layers = depth if layers is None else layers
        if not 0 <= layers <= depth:
            raise InputError(f"{model.name} has no layer {layers}. Choose from 0 to {depth}.")

        weights = list_tensors(model.weight_files())
        saved_as = {_plain_name(name): name for name in weights}

        def array(name: str) -> np.ndarray:
            if name not in saved_as:
                raise InputError(f"{model.name} lacks the weight '{name}'. Fetch it again.")
            return np.concatenate(list(weights[saved_as[name]].blocks()), dtype=np.float32)

        def affine(name: str) -> Affine:
            return Affine(*jax.device_put((array(f"{name}.weight"), array(f"{name}.bias"))))

        position_table = array("embeddings.position_embeddings.weight")
        if not distilled:  # Every token is of the first type.
            position_table = position_table + array("embeddings.token_type_embeddings.weight")[0]
        if family not in ("bert", "distilbert"):  # RoBERTa counts from after its padding id.
            position_table = position_table[config.get("pad_token_id", 1) + 1 :]
        return cls(
            words=array("embeddings.word_embeddings.weight"),
            positions=position_table,
            norm=affine("embeddings.LayerNorm"),
            layers=[
                {part: affine(f"layer.{i}.{names[distilled]}") for part, names in _PARTS.items()}
                for i in range(layers)
            ],
            heads=config["n_heads" if distilled else "num_attention_heads"],
            epsilon=config.get("layer_norm_eps", 1e-12),
        )

    @property
    def max_length(self) -> int:
        return len(self.positions)

    def __call__(
        self, tokens: Int[np.ndarray, "rows length"], positions: Int[np.ndarray, "rows length"]
    ) -> Float[Array, "rows length width"]:
        """The last layer's states. A new text starts wherever `positions` is 0."""
        texts = np.cumsum(positions == 0, axis=1, dtype=np.int32)
        states = _normalize(self.norm, self.words[tokens] + self.positions[positions], self.epsilon)
        for layer in self.layers:
            states = _layer(layer, states, texts, self.heads, self.epsilon)
        return states


def _plain_name(name: str) -> str:
    """A weight's name without the task model's prefix, and with LayerNorm's newer spelling."""
    name = re.sub(r"^(\w+\.)?(?=embeddings\.)|^(\w+\.)?(encoder|transformer)\.", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


@functools.partial(jax.jit, static_argnames="epsilon")
def _normalize(norm: Affine, states: Float[Array, "*tokens width"], epsilon: float) -> Array:
    centred = states - states.mean(-1, keepdims=True)
    variance = (centred**2).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + epsilon) * norm.weight + norm.bias


@functools.partial(jax.jit, static_argnames=("heads", "epsilon"))
def _layer(
    layer: dict[str, Affine],
    states: Float[Array, "rows length width"],
    texts: Int[Array, "rows length"],
    heads: int,
    epsilon: float,
) -> Float[Array, "rows length width"]:
    rows, length, width = states.shape

    def dense(part: str, inputs: Array) -> Array:
        return inputs @ layer[part].weight.T + layer[part].bias

    # Accelerators round float32 products by default, which would show in the fourth digit.
    with jax.default_matmul_precision("highest"):
        flat = states.reshape(-1, width)
        query, key, value = (
            dense(part, flat).reshape(rows, length, heads, -1) for part in ("query", "key", "value")
        )
        same_text = texts[:, None, :, None] == texts[:, None, None, :]
        attended = jax.nn.dot_product_attention(query, key, value, mask=same_text)
        flat += dense("attended", attended.reshape(-1, width))
        flat = _normalize(layer["attended_norm"], flat, epsilon)
        flat += dense("down", jax.nn.gelu(dense("up", flat), approximate=False))
        return _normalize(layer["down_norm"], flat, epsilon).reshape(states.shape)
