"""A T5's settings and weights, as transformers saves them."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pydantic
from pydantic import Field, NonNegativeInt, PositiveInt

from jaxgen.errors import InputError
from jaxgen.models.pretrained.files import Pretrained

_ARCHITECTURES = {"T5ForConditionalGeneration", "T5WithLMHeadModel"}


class T5Config(pydantic.BaseModel, frozen=True):
    """The entries of config.json that matter, with transformers' defaults."""

    vocab_size: PositiveInt = 32128
    d_model: PositiveInt = 512
    d_kv: PositiveInt = 64
    d_ff: PositiveInt = 2048
    num_heads: PositiveInt = 8
    num_layers: PositiveInt = 6
    num_decoder_layers: PositiveInt | None = None
    n_positions: PositiveInt = 512
    relative_attention_num_buckets: int = Field(32, ge=4)
    relative_attention_max_distance: int = Field(128, ge=4, le=1_000_000)
    layer_norm_epsilon: float = 1e-6
    feed_forward_proj: Literal["relu", "gated-gelu"] = "relu"
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None
    pad_token_id: NonNegativeInt = 0
    eos_token_id: NonNegativeInt = 1
    decoder_start_token_id: NonNegativeInt = 0

    @property
    def output_scale(self) -> float:
        """Before version 5, transformers scaled exactly the models whose embeddings were tied."""
        scales = self.scale_decoder_outputs
        return self.d_model**-0.5 if (self.tie_word_embeddings if scales is None else scales) else 1


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """The weights whose names start with `prefix`."""

    name: str
    config: T5Config
    weights: Mapping[str, np.ndarray]
    prefix: str = ""

    @classmethod
    def open(cls, model: Pretrained) -> Self:
        """Another architecture is refused before its weights are fetched."""
        entries = model.config()
        family, heads = entries.get("model_type"), entries.get("architectures") or []
        if family != "t5" or not _ARCHITECTURES.issuperset(heads):
            raise InputError(
                f"{model.name} is a '{family}' model ({', '.join(heads) or 'no architecture'}), "
                "and only T5 and Flan-T5 for generation are built in. Choose one of those, or wrap "
                "your model with an adapter from jaxgen.decoding."
            )
        try:
            config = T5Config.model_validate(entries)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            entry = f"{first['loc'][0]}={first['input']!r}"
            raise InputError(f"{model.name}, config.json: {entry}: {first['msg']}.") from None
        return cls(model.name, config, model.weights())

    def within(self, name: str) -> Self:
        return dataclasses.replace(self, prefix=f"{self.prefix}{name}.")

    def has(self, name: str) -> bool:
        return f"{self.prefix}{name}.weight" in self.weights

    def read(self, name: str, *shape: int) -> np.ndarray:
        key = f"{self.prefix}{name}.weight"
        if not self.has(name):
            raise InputError(f"{self.name} lacks the weight '{key}'. Fetch it again.")
        weight = self.weights[key]
        if weight.shape != shape:
            raise InputError(
                f"{self.name}: the weight '{key}' has shape {weight.shape}, but config.json "
                f"implies {shape}. Fetch both again."
            )
        return weight.astype(np.float32, copy=False)
