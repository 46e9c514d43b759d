"""Learns the vocabularies and writes the token cache, once for all runs that can share them."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import filelock

from jaxgen.console import log
from jaxgen.data.limits import LengthLimit
from jaxgen.data.spool import Pair, Spool
from jaxgen.data.tokens import TokenCache, chunks, shorten
from jaxgen.data.vocabulary import Pieces
from jaxgen.errors import InputError
from jaxgen.runs.config import LengthSettings, RunConfig
from jaxgen.runs.folder import RunFolder

_SAMPLE = 200_000  # pairs that the vocabularies and the length limit are learned from
_VOCABULARY_FILES = ("source.model", "target.model")

Vocabularies = tuple[Pieces, Pieces]
Encoded = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Prepared:
    vocabularies: Vocabularies
    tokens: TokenCache
    length_limit: LengthLimit
    validation: list[tuple[Pair, Encoded]]


def choose_vocabularies(
    config: RunConfig, corpus: Spool, folder: RunFolder, cache: Path
) -> Vocabularies:
    """A run keeps the vocabularies that it has, or that the run it starts from has."""
    if folder.exists() or config.init.run is not None:
        return (folder if folder.exists() else RunFolder(str(config.init.run))).vocabularies()
    with _lock(cache):
        return _cached_vocabularies(config, corpus, cache)


def prepare(config: RunConfig, corpus: Spool, vocabularies: Vocabularies, cache: Path) -> Prepared:
    with _lock(cache):
        contents = [vocabulary.serialised.hex() for vocabulary in vocabularies]
        home = cache / _digest(corpus.checksums, contents, config.lengths.flat())
        if not home.exists():
            draft = _fresh(cache / "draft")
            encoded = _encode(corpus.pairs(), vocabularies, config.lengths, "training")
            TokenCache.write(draft, (ids for _, ids in encoded))
            draft.rename(home)
    tokens = TokenCache(home)
    limit = LengthLimit.fit(tokens.lengths[:: -(-len(tokens.lengths) // _SAMPLE)])
    validation = list(_encode(corpus.validation, vocabularies, config.lengths, "validation"))
    return Prepared(vocabularies, tokens, limit, validation)


def _cached_vocabularies(config: RunConfig, corpus: Spool, cache: Path) -> Vocabularies:
    home = cache / _digest(
        corpus.checksums, config.vocabulary.flat(), config.model.joint_vocabulary
    )
    if not home.exists():
        draft = _fresh(cache / "draft")
        for name, vocabulary in zip(_VOCABULARY_FILES, _learn(config, corpus), strict=True):
            (draft / name).write_bytes(vocabulary.serialised)
        draft.rename(home)
    source, target = (Pieces.read(home / name) for name in _VOCABULARY_FILES)
    return source, target


def _learn(config: RunConfig, corpus: Spool) -> Vocabularies:
    settings = config.vocabulary
    sources, targets = zip(*corpus.sample(_SAMPLE), strict=True)
    if config.model.joint_vocabulary:
        alphabet = corpus.source.alphabet | corpus.target.alphabet
        joint = Pieces.learn(
            sources + targets, alphabet, settings.target_kind, settings.target_size
        )
        return joint, joint
    with ThreadPoolExecutor() as pool:
        source, target = pool.map(
            Pieces.learn,
            (sources, targets),
            (corpus.source.alphabet, corpus.target.alphabet),
            (settings.source_kind, settings.target_kind),
            (settings.source_size, settings.target_size),
        )
    return source, target


def _encode(
    pairs: Iterable[Pair], vocabularies: Vocabularies, lengths: LengthSettings, split: str
) -> Iterator[tuple[Pair, Encoded]]:
    counts: Counter[str] = Counter()
    for chunk in chunks(pairs, 10_000):
        sides = map(Pieces.encode, vocabularies, zip(*chunk, strict=True))
        for pair, source, target in zip(chunk, *sides, strict=True):
            long_source = len(source) > lengths.max_source
            if len(target) > lengths.max_target or (long_source and not lengths.truncate_source):
                counts["skipped"] += 1
                continue
            counts["kept"] += 1
            counts["cut"] += long_source
            yield pair, (shorten(source, lengths.max_source), target)
    limits = f"lengths.max_source={lengths.max_source} or lengths.max_target={lengths.max_target}"
    if not counts["kept"]:
        raise InputError(
            f"Every {split} pair is over {limits} tokens. "
            "Raise these, or set lengths.truncate_source=true."
        )
    if counts["skipped"]:
        log.warning("Skipped %d %s pairs over %s tokens.", counts["skipped"], split, limits)
    if counts["cut"]:
        log.warning("Cut %d %s sources to %d tokens.", counts["cut"], split, lengths.max_source)


def _lock(cache: Path) -> filelock.BaseFileLock:
    cache.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(cache / ".lock")


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:20]


def _fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder
