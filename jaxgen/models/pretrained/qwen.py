"""Qwen 2 and 2.5, which give Llama's queries, keys and values a bias, and Qwen 3."""

from typing import Any, Literal

from jaxgen.models.pretrained.family import Size
from jaxgen.models.pretrained.llama import Llama


class _Qwen(Llama, frozen=True):
    max_position_embeddings: Size = 32768
    use_sliding_window: Literal[False] = False
    layer_types: list[Literal["full_attention"]] | None = None


class Qwen2(_Qwen, frozen=True):
    ARCHITECTURES = ("Qwen2ForCausalLM",)

    def layers(self) -> dict[str, Any]:
        return super().layers() | {"query_key_value_bias": True, "attention_output_bias": False}


class Qwen3(_Qwen, frozen=True):
    ARCHITECTURES = ("Qwen3ForCausalLM",)

    head_dim: Size | None = 128

    def layers(self) -> dict[str, Any]:
        return super().layers() | {"query_key_norm": True}
