"""From a published model's files to a Transformer's config and weights."""

import dataclasses
import functools
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxgen.errors import InputError
from jaxgen.models.pretrained.bart import Bart
from jaxgen.models.pretrained.family import Family
from jaxgen.models.pretrained.files import DESCRIPTIONS, Pretrained
from jaxgen.models.pretrained.generation_config import GenerationConfig
from jaxgen.models.pretrained.gpt2 import GPT2
from jaxgen.models.pretrained.llama import Llama
from jaxgen.models.pretrained.m2m import M2M
from jaxgen.models.pretrained.marian import Marian
from jaxgen.models.pretrained.qwen import Qwen2, Qwen3
from jaxgen.models.pretrained.saved_weights import SavedWeights, as_published
from jaxgen.models.pretrained.t5 import MT5, T5
from jaxgen.models.transformer.config import TransformerConfig

FAMILIES: dict[str, type[Family]] = {
    "bart": Bart,
    "gpt2": GPT2,
    "llama": Llama,
    "m2m_100": M2M,
    "marian": Marian,
    "mt5": MT5,
    "qwen2": Qwen2,
    "qwen3": Qwen3,
    "t5": T5,
}
SEPARATE = "separate_tables"  # our note in a config.json that has no weights beside it
_STALE = SEPARATE, "torch_dtype"


def read_family(files: Pretrained) -> Family:
    """Another family or option is refused before any weights are fetched."""
    entries = files.config()
    name, heads = str(entries.get("model_type")), list(map(str, entries.get("architectures") or []))
    if name not in FAMILIES:
        raise InputError(
            f"{files.name} is a '{name}' model ({', '.join(heads) or 'no architecture'}), which is "
            f"not supported. Choose one of the kinds {', '.join(FAMILIES)}, or wrap your own "
            "with jaxgen.make_generator."
        )
    family = FAMILIES[name]
    if others := [head for head in heads if head not in family.ARCHITECTURES]:
        raise InputError(
            f"{files.name} is a {others[0]}, which is not supported. "
            f"Choose a {family.ARCHITECTURES[0]}."
        )
    return family.parse(entries, f"{files.name}, config.json")


@functools.lru_cache(maxsize=8)
def read_config(files: Pretrained) -> TransformerConfig:
    family, own = read_family(files), GenerationConfig.read(files)
    layers, separate = family.layers(), _separate_tables(files, family)
    if "encoder" in separate:
        layers.setdefault("source_vocab_size", layers["vocab_size"])
    config = TransformerConfig(**layers, tied_output="output" not in separate)

    ends = np.ravel(_first(own.eos_token_id, family.eos_token_id, [])).tolist()
    if not (ends := [end for end in ends if end < config.vocab_size]):
        raise InputError(
            f"{files.name} has no end token among its {config.vocab_size} ids. "
            "Set eos_token_id in its generation_config.json."
        )
    if len(ends) > 1:  # Targets close with the first, so that must be the one that ends a turn.
        end_of_turn = _tokenizers_end(files)
        ends.sort(key=lambda end: end != end_of_turn)
    start = _first(own.bos_token_id, ends[0])
    if config.encoder_layers:
        start = _first(own.decoder_start_token_id, family.decoder_start_token_id, start)
    return dataclasses.replace(config, bos_id=start, eos_ids=tuple(ends))


def read_weights(
    files: Pretrained, for_decoding: bool = False, matrices: str = "float32"
) -> dict[str, Any]:
    """Arrays under the Transformer's own names, in float32 but for the layers' `matrices`.

    `for_decoding` lays the matrices out so that the model's method of that name copies none.
    """
    return SavedWeights(files, read_family(files)).read(read_config(files), for_decoding, matrices)


def dropout(files: Pretrained) -> float:
    return read_family(files).dropout


def descriptions(files: Pretrained) -> Mapping[str, bytes]:
    """Every file but the weights. A folder of them gives the same config and tokenizers."""
    config = files.config() | {SEPARATE: _separate_tables(files, read_family(files))}
    found = {name: path.read_bytes() for name in DESCRIPTIONS if (path := files.find(name))}
    return found | {"config.json": json.dumps(config, indent=2).encode()}


def write_model(files: Pretrained, weights: Mapping[str, Any], folder: Path) -> None:
    """The model that `files` describe, with these weights, as transformers saves one."""
    from safetensors.numpy import save_file

    family = read_family(files)
    config = {key: value for key, value in files.config().items() if key not in _STALE}
    config |= {"architectures": family.ARCHITECTURES[:1], "dtype": "float32"}
    texts = {**descriptions(files), "config.json": json.dumps(config, indent=2).encode()}
    for name, text in texts.items():
        (folder / name).write_bytes(text)
    tensors = as_published(family, read_config(files), weights)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    shutil.copymode(folder / "config.json", folder / "model.safetensors")  # It comes out private.


def _separate_tables(files: Pretrained, family: Family) -> list[str]:
    noted = files.config().get(SEPARATE)
    return SavedWeights(files, family).separate_tables() if noted is None else noted


def _tokenizers_end(files: Pretrained) -> int | None:
    """Not from the JSON, where tokenizers 1 saves new tokens with ids that it later replaces."""
    end = files.special_tokens().get("eos_token")
    return files.tokenizer().token_to_id(end) if end and files.find("tokenizer.json") else None


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
