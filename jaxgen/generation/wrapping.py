"""From any step model and its tokenizers to a generator."""

import json
import os
from pathlib import Path
from typing import Any

from jaxgen import decoding
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.pretrained_tokenizers import FastTokenizer, SentencePieceFile, Tokenizer
from jaxgen.data.pretrained_vocabulary import PretrainedVocabulary
from jaxgen.decoding.model import eos_ids_of, first_step_shapes
from jaxgen.errors import InputError
from jaxgen.generation.generator import Generator
from jaxgen.generation.positions import Positions
from jaxgen.models.pretrained.files import build_tokenizer


def make_generator(
    model: decoding.StepModel,
    source: Any,
    target: Any = None,
    *,
    pad_id: int | None = None,
    max_length: int | None = None,
    max_positions: int | None = None,
) -> Generator:
    """A generator for a model that was trained elsewhere.

    Args:
        source: The sources' tokenizer: an object with `encode(text)` and `decode(ids)`, a
            `tokenizers.Tokenizer`, the path of a SentencePiece model, or a generator's vocabulary.
        target: The outputs' tokenizer, if it is another.
        pad_id: What the model's sources are padded with. By default `model.pad_id`.
        max_length: The most tokens of an output, unless a decoder sets it.
        max_positions: The most tokens that the model can read. For a language model, those of the
            prompt and the output together.
    """
    if missing := [
        name for name in ("init", "step", "bos_id", "eos_id") if not hasattr(model, name)
    ]:
        raise InputError(f"A step model needs {missing[0]}, and {type(model).__name__} has none.")
    if (pad_id := getattr(model, "pad_id", None) if pad_id is None else pad_id) is None:
        raise InputError("The model has no pad_id. Give the id that its sources are padded with.")
    own = Positions.of(model)
    is_language_model = own.is_shared or isinstance(model, decoding.LanguageModel)
    *_, logits = first_step_shapes(model, source_length=2, max_length=2)
    size, ends = logits.size, eos_ids_of(model)
    vocabularies = [source, source if target is None else target]
    if not hasattr(vocabularies[1], "special_ids"):
        # The start token and padding are no part of any output.
        banned = tuple(token for token in (model.bos_id, pad_id) if token >= 0)
        vocabularies[1] = PretrainedVocabulary(
            tokenizer=_tokenizer(vocabularies[1]),
            size=size,
            eos_ids=ends,
            closing=ends[:1],
            banned=banned[: 1 if target is not None else 2],
        )
    if not hasattr(source, "special_ids"):
        reader = _tokenizer(source)
        vocabularies[0] = PretrainedVocabulary(
            tokenizer=reader,
            size=reader.size or (size if target is None else 0),
            eos_ids=reader.closing or (ends if target is None else (-1,)),
            pad_id=pad_id,
            opening=reader.opening,
            closing=() if is_language_model else reader.closing,
        )
    limit = LengthLimit(0, max_length) if max_length else default_length_limit(is_language_model)
    positions = Positions(max_positions or own.count, is_language_model)
    return Generator(model, vocabularies[0], vocabularies[1], limit, positions=positions)


def default_length_limit(is_language_model: bool) -> LengthLimit:
    """With no training pairs to fit one to: room for a translation, or for a few paragraphs."""
    return LengthLimit(0, 256) if is_language_model else LengthLimit(1.5, 32)


def _tokenizer(given: Any) -> Tokenizer:
    if isinstance(given, str | os.PathLike):
        return SentencePieceFile(Path(given))
    if type(given).__name__ == "CompiledTokenizer":
        import tokenizers

        _, (saved,) = given.__reduce__()  # Only its pickle holds its tokenizer.json.
        given = tokenizers.Tokenizer.from_str(saved.decode())
    if hasattr(given, "to_str") and hasattr(given, "from_str"):
        described = json.loads(given.to_str())
        return FastTokenizer(build_tokenizer(described), described)
    if hasattr(given, "encode") and hasattr(given, "decode"):
        return Tokenizer(given)
    raise InputError(
        f"A {type(given).__name__} is no tokenizer. Give an object with encode(text) and "
        "decode(ids), a tokenizers.Tokenizer, or the path of a SentencePiece model."
    )
