"""GPT-2 (Radford et al. 2019)."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from jaxgen.models.pretrained.family import Activation, Depth, Family, Id, Names, Size, TableNames


class GPT2(Family, frozen=True):
    ARCHITECTURES = ("GPT2LMHeadModel",)
    PREFIX = "transformer."
    TABLES = TableNames("transformer.wte")
    TRANSPOSED = True
    NAMES: ClassVar[Names] = {
        "decoder/positions": "wpe",
        "decoder/final_norm": "ln_f",
        "decoder/layers/{n}/self_attention_norm": "h.{n}.ln_1",
        "decoder/layers/{n}/self_attention/query_key_value": "h.{n}.attn.c_attn",
        "decoder/layers/{n}/self_attention/output": "h.{n}.attn.c_proj",
        "decoder/layers/{n}/feedforward_norm": "h.{n}.ln_2",
        "decoder/layers/{n}/feedforward/up": "h.{n}.mlp.c_fc",
        "decoder/layers/{n}/feedforward/down": "h.{n}.mlp.c_proj",
    }

    vocab_size: Size = 50257
    n_positions: Size = 1024
    n_embd: Size = 768
    n_layer: Depth = 12
    n_head: Size = 12
    n_inner: Size | None = None
    activation_function: Activation = "gelu_new"
    layer_norm_epsilon: float = 1e-5
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: Literal[False] = False
    add_cross_attention: Literal[False] = False
    eos_token_id: Id | list[Id] | None = 50256
    dropout: float = Field(0.1, alias="resid_pdrop")

    def layers(self) -> dict[str, Any]:
        return {
            "vocab_size": self.vocab_size,
            "width": self.n_embd,
            "heads": self.n_head,
            "key_value_heads": self.n_head,
            "head_size": self.n_embd // self.n_head,
            "feedforward_size": self.n_inner or 4 * self.n_embd,
            "encoder_layers": 0,
            "decoder_layers": self.n_layer,
            "activation": self.activation_function,
            "norm_epsilon": self.layer_norm_epsilon,
            "positions": "learned",
            "max_positions": self.n_positions,
            "query_key_value_bias": True,
            "attention_output_bias": True,
            "feedforward_bias": True,
            "attention_scale": None if self.scale_attn_weights else 1.0,
        }
