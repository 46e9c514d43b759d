"""Where training starts: random weights or another run's, and any word vectors."""

import numpy as np

from jaxgen.console import log
from jaxgen.data.vectors import read_vectors
from jaxgen.data.vocabulary import SentencePieceTokenizer
from jaxgen.errors import InputError
from jaxgen.generation.loading import read_weights
from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder


def first_weights(
    config: RunConfig,
    spec: ModelSpec,
    vocabularies: tuple[SentencePieceTokenizer, SentencePieceTokenizer],
) -> Weights:
    init = config.init
    weights = (
        spec.initial_weights(config.seed) if init.run is None else read_weights(RunFolder(init.run))
    )
    source_table = "target" if config.model.embeddings == "shared" else "source"
    for table, path, vocabulary in zip(
        (source_table, "target"),
        (init.source_vectors, init.target_vectors),
        vocabularies,
        strict=True,
    ):
        if path is not None:
            name = f"{table}_embedding/embedding"
            weights[name] = _with_vectors(weights[name], vocabulary, path, config.data.encoding)
    return weights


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
            f"{table.shape[1]}. Set model.embedding_size={rows.shape[1]}."
        )
    log.info("%s gave vectors for %d of %d pieces.", path, len(found), len(table))
    table = table.copy()
    # One common scale keeps the vectors' geometry, and matches the rows that stay random.
    table[list(found)] = rows / (np.linalg.norm(rows, axis=1).mean() or 1)
    return table
