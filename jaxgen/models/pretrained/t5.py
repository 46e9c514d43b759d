"""T5 (Raffel et al. 2020), Flan-T5 and mT5."""

from typing import Any, Literal

from pydantic import Field

from jaxgen.models.pretrained.family import Depth, Family, Id, Names, Size, TableNames, joined

_ACTIVATIONS = {"gated-gelu": "gelu_tanh", "gated-relu": "relu", "gated-silu": "silu"}


class T5(Family, frozen=True):
    ARCHITECTURES = ("T5ForConditionalGeneration", "T5WithLMHeadModel")
    PREFIX = ""
    TABLES = TableNames("shared", "encoder.embed_tokens", "decoder.embed_tokens")

    vocab_size: Size = 32128
    d_model: Size = 512
    d_kv: Size = 64
    d_ff: Size = 2048
    num_heads: Size = 8
    num_layers: Depth = 6
    num_decoder_layers: Depth | None = None
    relative_attention_num_buckets: int = Field(32, ge=4)
    relative_attention_max_distance: int = Field(128, ge=4, le=1_000_000)
    layer_norm_epsilon: float = 1e-6
    feed_forward_proj: Literal["relu", "gelu", "gated-gelu", "gated-relu", "gated-silu"] = "relu"
    scale_decoder_outputs: bool | None = None
    eos_token_id: Id | list[Id] | None = 1
    decoder_start_token_id: Id | None = 0
    dropout: float = Field(0.1, alias="dropout_rate")

    def layers(self) -> dict[str, Any]:
        # Before version 5, transformers scaled exactly the models whose embeddings were tied.
        scales = self.scale_decoder_outputs
        scales = self.tie_word_embeddings if scales is None else scales
        return {
            "vocab_size": self.vocab_size,
            "width": self.d_model,
            "heads": self.num_heads,
            "key_value_heads": self.num_heads,
            "head_size": self.d_kv,
            "feedforward_size": self.d_ff,
            "encoder_layers": self.num_layers,
            "decoder_layers": self.num_decoder_layers or self.num_layers,
            "activation": _ACTIVATIONS.get(self.feed_forward_proj, self.feed_forward_proj),
            "gated": self.feed_forward_proj in _ACTIVATIONS,
            "norm": "rms",
            "norm_epsilon": self.layer_norm_epsilon,
            "positions": "relative",
            "relative_buckets": self.relative_attention_num_buckets,
            "relative_distance": self.relative_attention_max_distance,
            "attention_scale": 1.0,
            "output_scale": self.d_model**-0.5 if scales else 1.0,
        }

    def names(self) -> Names:
        ours, theirs = "{stack}/layers/{n}", "{stack}.block.{n}.layer"
        own, cross = f"{theirs}.0.SelfAttention", f"{theirs}.1.EncDecAttention"
        names: dict[str, str | tuple[str, ...]] = {
            "{stack}/positions": "{stack}.block.0.layer.0.SelfAttention.relative_attention_bias",
            "{stack}/final_norm": "{stack}.final_layer_norm",
            f"{ours}/self_attention_norm": f"{theirs}.0.layer_norm",
            f"{ours}/self_attention/query_key_value": joined(own, "q", "k", "v"),
            f"{ours}/self_attention/output": f"{own}.o",
            f"{ours}/cross_attention_norm": f"{theirs}.1.layer_norm",
            f"{ours}/cross_attention/query": f"{cross}.q",
            f"{ours}/cross_attention/key_value": joined(cross, "k", "v"),
            f"{ours}/cross_attention/output": f"{cross}.o",
        }
        up = ("wi_0", "wi_1") if self.feed_forward_proj in _ACTIVATIONS else ("wi",)
        for stack, last in ("encoder", f"{theirs}.1"), ("decoder", f"{theirs}.2"):
            block = stack + "/layers/{n}/feedforward"
            names[f"{block}_norm"] = f"{last}.layer_norm"
            names[f"{block}/up"] = joined(f"{last}.DenseReluDense", *up)
            names[f"{block}/down"] = f"{last}.DenseReluDense.wo"
        return names


class MT5(T5, frozen=True):
    ARCHITECTURES = ("MT5ForConditionalGeneration", "T5ForConditionalGeneration")

    def layers(self) -> dict[str, Any]:
        return super().layers() | {"output_scale": 1.0}
