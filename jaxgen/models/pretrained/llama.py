"""Llama 1 to 3 (Touvron et al. 2023), and the models that share its layers, such as SmolLM2."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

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
from jaxgen.models.pretrained.rotary import Rotary

_OURS, _THEIRS = "decoder/layers/{n}", "layers.{n}"


class Llama(Family, frozen=True):
    ARCHITECTURES = ("LlamaForCausalLM",)
    TABLES = TableNames("model.embed_tokens")
    NAMES: ClassVar[Names] = {
        "decoder/final_norm": "norm",
        f"{_OURS}/self_attention_norm": f"{_THEIRS}.input_layernorm",
        f"{_OURS}/self_attention/query_key_value": joined(
            f"{_THEIRS}.self_attn", "q_proj", "k_proj", "v_proj"
        ),
        f"{_OURS}/self_attention/query_norm": f"{_THEIRS}.self_attn.q_norm",
        f"{_OURS}/self_attention/key_norm": f"{_THEIRS}.self_attn.k_norm",
        f"{_OURS}/self_attention/output": f"{_THEIRS}.self_attn.o_proj",
        f"{_OURS}/feedforward_norm": f"{_THEIRS}.post_attention_layernorm",
        f"{_OURS}/feedforward/up": joined(f"{_THEIRS}.mlp", "gate_proj", "up_proj"),
        f"{_OURS}/feedforward/down": f"{_THEIRS}.mlp.down_proj",
    }

    vocab_size: Size = 32000
    hidden_size: Size = 4096
    intermediate_size: Size = 11008
    num_hidden_layers: Depth = 32
    num_attention_heads: Size = 32
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    hidden_act: Activation = "silu"
    max_position_embeddings: Size = 2048
    rms_norm_eps: float = 1e-6
    attention_bias: bool = False
    mlp_bias: bool = False
    tie_word_embeddings: bool = False
    eos_token_id: Id | list[Id] | None = 2
    dropout: float = Field(0.0, alias="attention_dropout")
    rope_theta: float = Field(10000, gt=1)
    rope_scaling: Rotary | None = None
    rope_parameters: Rotary | None = None  # Since transformers 5, it holds both of the above.
    rope_interleaved: Literal[False] = False
    partial_rotary_factor: Literal[1] | None = None

    @model_validator(mode="after")
    def _heads_form_groups(self) -> Self:
        if self.num_attention_heads % (self.num_key_value_heads or 1):
            raise ValueError("num_key_value_heads must divide num_attention_heads")
        return self

    def layers(self) -> dict[str, Any]:
        head_size = self.head_dim or self.hidden_size // self.num_attention_heads
        rotary = self.rope_scaling or self.rope_parameters or Rotary()
        frequencies = rotary.frequencies(head_size, self.rope_theta, self.max_position_embeddings)
        return {
            "vocab_size": self.vocab_size,
            "width": self.hidden_size,
            "heads": self.num_attention_heads,
            "key_value_heads": self.num_key_value_heads or self.num_attention_heads,
            "head_size": head_size,
            "feedforward_size": self.intermediate_size,
            "encoder_layers": 0,
            "decoder_layers": self.num_hidden_layers,
            "activation": self.hidden_act,
            "gated": True,
            "norm": "rms",
            "norm_epsilon": self.rms_norm_eps,
            "positions": "rotary",
            "max_positions": self.max_position_embeddings,
            "frequencies": frequencies,
            "rotary_scale": rotary.scale,
            "query_key_value_bias": self.attention_bias,
            "attention_output_bias": self.attention_bias,
            "feedforward_bias": self.mlp_bias,
        }
