"""BART (Lewis et al. 2020)."""

from typing import Any, ClassVar, Self

import pydantic

from jaxgen.models.pretrained.family import (
    Activation,
    Depth,
    Family,
    Id,
    Names,
    Size,
    TableNames,
    joined,
)

_OURS, _THEIRS = "{stack}/layers/{n}", "{stack}.layers.{n}"
_SELF, _CROSS = f"{_THEIRS}.self_attn", f"{_THEIRS}.encoder_attn"


class Bart(Family, frozen=True):
    ARCHITECTURES: ClassVar[tuple[str, ...]] = ("BartForConditionalGeneration", "BartModel")
    TABLES = TableNames("model.shared", "model.encoder.embed_tokens", "model.decoder.embed_tokens")
    NAMES: ClassVar[Names] = {
        "{stack}/positions": "{stack}.embed_positions",
        "{stack}/embedding_norm": "{stack}.layernorm_embedding",
        "{stack}/final_norm": "{stack}.layer_norm",
        f"{_OURS}/self_attention/query_key_value": joined(_SELF, "q_proj", "k_proj", "v_proj"),
        f"{_OURS}/self_attention/output": f"{_SELF}.out_proj",
        f"{_OURS}/self_attention_norm": f"{_SELF}_layer_norm",
        f"{_OURS}/cross_attention/query": f"{_CROSS}.q_proj",
        f"{_OURS}/cross_attention/key_value": joined(_CROSS, "k_proj", "v_proj"),
        f"{_OURS}/cross_attention/output": f"{_CROSS}.out_proj",
        f"{_OURS}/cross_attention_norm": f"{_CROSS}_layer_norm",
        f"{_OURS}/feedforward/up": f"{_THEIRS}.fc1",
        f"{_OURS}/feedforward/down": f"{_THEIRS}.fc2",
        f"{_OURS}/feedforward_norm": f"{_THEIRS}.final_layer_norm",
    }

    vocab_size: Size = 50265
    d_model: Size = 1024
    encoder_layers: Depth = 12
    decoder_layers: Depth = 12
    encoder_attention_heads: Size = 16
    decoder_attention_heads: Size = 16
    encoder_ffn_dim: Size = 4096
    decoder_ffn_dim: Size = 4096
    activation_function: Activation = "gelu"
    max_position_embeddings: Size = 1024
    scale_embedding: bool = False
    eos_token_id: Id | list[Id] | None = 2
    decoder_start_token_id: Id | None = 2

    @pydantic.model_validator(mode="after")
    def _stacks_are_alike(self) -> Self:
        for size in "attention_heads", "ffn_dim":
            if getattr(self, f"encoder_{size}") != getattr(self, f"decoder_{size}"):
                raise ValueError(
                    f"encoder_{size} differs from decoder_{size}, which is not supported"
                )
        return self

    def layers(self) -> dict[str, Any]:
        return {
            "vocab_size": self.vocab_size,
            "width": self.d_model,
            "heads": self.decoder_attention_heads,
            "key_value_heads": self.decoder_attention_heads,
            "head_size": self.d_model // self.decoder_attention_heads,
            "feedforward_size": self.decoder_ffn_dim,
            "encoder_layers": self.encoder_layers,
            "decoder_layers": self.decoder_layers,
            "activation": self.activation_function,
            "pre_norm": False,
            "embedding_norm": True,
            "positions": "learned",
            "max_positions": self.max_position_embeddings,
            "position_offset": 2,
            "query_key_value_bias": True,
            "attention_output_bias": True,
            "feedforward_bias": True,
            "logit_bias": True,
            "embedding_scale": self.d_model**0.5 if self.scale_embedding else 1.0,
        }
