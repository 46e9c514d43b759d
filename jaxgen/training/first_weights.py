"""Where training starts: random weights or another run's, and any word vectors."""

import numpy as np

from jaxgen.console import log
from jaxgen.data.vectors import read_vectors
from jaxgen.data.vocabulary import SentencePieceTokenizer
from jaxgen.errors import InputError
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.runs.checkpoints import read_weights
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.tokenizers import Vocabularies


def first_weights(config: RunConfig, spec: ModelSpec, vocabularies: Vocabularies) -> Weights:
    init = config.init
    if init.published:
        weights = published.read_weights(Pretrained(init.published))
    elif init.run is None:
        weights = spec.initial_weights(config.seed)
    else:
        spec.check(weights := read_weights(RunFolder(init.run)), init.run)
    for side, path in enumerate((init.source_vectors, init.target_vectors)):
        if path is not None:
            name = _table_name(spec, side)
            weights[name] = _with_vectors(
                weights[name], vocabularies[side], path, config.data.encoding
            )
    return weights


def _table_name(spec: ModelSpec, side: int) -> str:
    if not hasattr(type(spec.outline), "embeddings"):
        raise InputError(
            f"To take word vectors, {type(spec.outline).__name__} needs a method embeddings() "
            "that returns its source's and its target's nnx.Embed."
        )
    table = spec.outline.embeddings()[side]
    [name] = spec.parameters(within=lambda layer: layer is table)
    return name


def _with_vectors(
    table: np.ndarray, vocabulary: SentencePieceTokenizer, path: str, encoding: str
) -> np.ndarray:
    """A piece that starts a word takes that word's vector, or else that of its lower case."""
    spellings = [(piece, piece[1:], piece[1:].lower()) if piece[0] == "▁" else (piece,)
                 for piece in vocabulary.pieces]  # fmt: skip
    vectors = read_vectors(path, {word for words in spellings for word in words}, encoding)
    found = {
        row: next(vectors[word] for word in words if word in vectors)
        for row, words in enumerate(spellings)
        if any(word in vectors for word in words)
    }
    if not found:
        raise InputError(f"{path} has no word of the vocabulary. Is it for the other language?")
    rows = np.stack(list(found.values()))
    if rows.shape[1] != table.shape[1]:
        raise InputError(
            f"{path} holds vectors of size {rows.shape[1]}, but the embeddings have size "
            f"{table.shape[1]}. Set model.embedding_size, or model.width, to {rows.shape[1]}."
        )
    log.info("%s gave vectors for %d of %d pieces.", path, len(found), len(table))
    table = table.copy()
    # One common scale keeps the vectors' geometry, and matches the rows that stay random.
    table[list(found)] = rows / (np.linalg.norm(rows, axis=1).mean() or 1)
    return table
