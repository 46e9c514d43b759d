"""The encoders of BERT (Devlin et al. 2019), DistilBERT, RoBERTa and XLM-R, for BERTScore."""

import dataclasses
import re
from typing import Any, ClassVar, Literal

from pydantic import Field

from jaxgen.errors import InputError
from jaxgen.models.pretrained.family import Depth, Family, Id, Names, Size, TableNames, joined
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.pretrained.saved_weights import SavedWeights
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.model import Transformer
from jaxgen.models.transformer.weights import assemble

_OURS, _THEIRS = "encoder/layers/{n}", "layer.{n}"


class Bert(Family, frozen=True):
    PREFIX = ""
    TABLES = TableNames("embeddings.word_embeddings")
    NAMES: ClassVar[Names] = {
        "encoder/positions": "embeddings.position_embeddings",
        "encoder/embedding_norm": "embeddings.LayerNorm",
        f"{_OURS}/self_attention/query_key_value": joined(
            f"{_THEIRS}.attention.self", "query", "key", "value"
        ),
        f"{_OURS}/self_attention/output": f"{_THEIRS}.attention.output.dense",
        f"{_OURS}/self_attention_norm": f"{_THEIRS}.attention.output.LayerNorm",
        f"{_OURS}/feedforward/up": f"{_THEIRS}.intermediate.dense",
        f"{_OURS}/feedforward/down": f"{_THEIRS}.output.dense",
        f"{_OURS}/feedforward_norm": f"{_THEIRS}.output.LayerNorm",
    }

    vocab_size: Size = 30522
    hidden_size: Size = 768
    intermediate_size: Size = 3072
    num_hidden_layers: Depth = 12
    num_attention_heads: Size = 12
    max_position_embeddings: Size = 512
    layer_norm_eps: float = 1e-12
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] | None = None

    def layers(self) -> dict[str, Any]:
        return {
            "vocab_size": self.vocab_size,
            "width": self.hidden_size,
            "heads": self.num_attention_heads,
            "key_value_heads": self.num_attention_heads,
            "head_size": self.hidden_size // self.num_attention_heads,
            "feedforward_size": self.intermediate_size,
            "encoder_layers": self.num_hidden_layers,
            "decoder_layers": 0,
            "activation": "gelu",
            "norm_epsilon": self.layer_norm_eps,
            "pre_norm": False,
            "embedding_norm": True,
            "positions": "learned",
            "max_positions": self.max_position_embeddings,
            "query_key_value_bias": True,
            "attention_output_bias": True,
            "feedforward_bias": True,
        }

    def plain_name(self, name: str) -> str:
        """Without the task model's prefix, and with LayerNorm's newer spelling."""
        name = re.sub(r"^(\w+\.)?(?=embeddings\.)|^(\w+\.)?(encoder|transformer)\.", "", name)
        return name.replace(".gamma", ".weight").replace(".beta", ".bias")


class Roberta(Bert, frozen=True):
    pad_token_id: Id = 1

    def layers(self) -> dict[str, Any]:
        offset = self.pad_token_id + 1
        own = {"position_offset": offset, "max_positions": self.max_position_embeddings - offset}
        return super().layers() | own


class DistilBert(Bert, frozen=True):
    NAMES: ClassVar[Names] = {
        **Bert.NAMES,
        f"{_OURS}/self_attention/query_key_value": joined(
            f"{_THEIRS}.attention", "q_lin", "k_lin", "v_lin"
        ),
        f"{_OURS}/self_attention/output": f"{_THEIRS}.attention.out_lin",
        f"{_OURS}/self_attention_norm": f"{_THEIRS}.sa_layer_norm",
        f"{_OURS}/feedforward/up": f"{_THEIRS}.ffn.lin1",
        f"{_OURS}/feedforward/down": f"{_THEIRS}.ffn.lin2",
        f"{_OURS}/feedforward_norm": f"{_THEIRS}.output_layer_norm",
    }

    hidden_size: Size = Field(768, alias="dim")
    intermediate_size: Size = Field(3072, alias="hidden_dim")
    num_hidden_layers: Depth = Field(6, alias="n_layers")
    num_attention_heads: Size = Field(12, alias="n_heads")
    hidden_act: Literal["gelu"] = Field("gelu", alias="activation")


_FAMILIES: dict[str, type[Bert]] = {
    "bert": Bert,
    "camembert": Roberta,
    "distilbert": DistilBert,
    "roberta": Roberta,
    "xlm-roberta": Roberta,
}


def load_encoder(files: Pretrained, layers: int | None = None) -> Transformer:
    """The first `layers` layers, or all of them."""
    name = str(files.config().get("model_type"))
    if name not in _FAMILIES:
        raise InputError(
            f"{files.name} is a '{name}' model. Choose one of the kinds {', '.join(_FAMILIES)}."
        )
    family = _FAMILIES[name].parse(files.config(), f"{files.name}, config.json")
    config = TransformerConfig(**family.layers())
    if layers is not None:
        if not 0 <= layers <= (depth := config.encoder_layers):
            raise InputError(f"{files.name} has no layer {layers}. Choose from 0 to {depth}.")
        config = dataclasses.replace(config, encoder_layers=layers)
    saved = SavedWeights(files, family)
    weights = saved.read(config)
    if types := saved.find("embeddings.token_type_embeddings.weight"):
        # Every token is of the first type, so its embedding can join those of the positions.
        weights["encoder/positions/embedding"] += next(types.blocks())[0]
    return assemble(config, weights)
