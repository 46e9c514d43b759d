"""Learns the vocabularies and writes the token cache, once for all runs that can share them."""

import itertools
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import filelock

from jaxgen.console import log
from jaxgen.data.layout import escape, unescape
from jaxgen.data.lines import compose
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.sources import check_columns, split_columns, split_tags
from jaxgen.data.spool import Pair, Spool
from jaxgen.data.tokens import TokenCache, chunks
from jaxgen.data.vocabulary import SentencePieceTokenizer, encode_within, tidy
from jaxgen.errors import InputError
from jaxgen.runs.config import RunConfig
from jaxgen.runs.digest import digest
from jaxgen.runs.tokenizers import LEARNED, Tokenizers, Vocabularies

_SAMPLE = 200_000  # pairs that the vocabularies and the length limit are learned from
_STRAY = 0.01  # If fewer sources than this share have other white space, it reads as one space.

PairIds = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Prepared:
    vocabularies: Vocabularies
    tokens: TokenCache
    length_limit: LengthLimit
    validation: list[tuple[Pair, PairIds]]


def learn_vocabularies(config: RunConfig, corpus: Spool, cache: Path) -> Path:
    """The folder that holds them."""

    def write(home: Path) -> None:
        for name, vocabulary in zip(LEARNED, _learn(config, corpus), strict=True):
            (home / name).write_bytes(vocabulary.serialised)

    key = corpus.checksums, config.vocabulary.flat(), config.model.joint_vocabulary
    return _cached(cache, key, write)


def prepare(config: RunConfig, corpus: Spool, tokenizers: Tokenizers, cache: Path) -> Prepared:
    vocabularies = tokenizers.vocabularies

    def write(home: Path) -> None:
        encoded = _encode(corpus.pairs(), vocabularies, config, "training")
        TokenCache.write(home, (ids for _, ids in encoded))

    contents = [tokenizers.home / name for name in tokenizers.files()], config.text.flat()
    key = corpus.checksums, contents, config.vocabulary.flat(), config.lengths.flat()
    tokens = TokenCache(_cached(cache, key, write))
    limit = LengthLimit.fit(tokens.lengths[:: -(-len(tokens.lengths) // _SAMPLE)])
    validation = list(_encode(corpus.validation, vocabularies, config, "validation"))
    return Prepared(vocabularies, tokens, limit, validation)


def _learn(config: RunConfig, corpus: Spool) -> Vocabularies:
    settings, learn = config.vocabulary, SentencePieceTokenizer.learn

    def cells(source: str, wanted: str) -> list[str]:
        kinds = settings.column_kinds
        columns = zip(split_columns(source, len(kinds)), kinds, strict=True)
        return [cell for cell, kind in columns if kind == wanted]

    def texts(side: int, kind: str) -> Iterator[str]:
        """No symbol may be missed, so those are learned from the whole corpus."""
        for pair in corpus.pairs() if kind == "symbol" else sample:
            yield from [pair[1]] if side else cells(pair[0], "text")

    sample, alphabet = corpus.sample(_SAMPLE), corpus.source.alphabet
    tags: set[str] | None = None
    if settings.columns != "text":
        alphabet, tags = set(), set()
        for text, _ in corpus.pairs():
            alphabet.update(*map(escape, cells(text, "text")))
            tags.update(*map(split_tags, cells(text, "tags")))
    kind, size = settings.target_kind, settings.target_size
    if config.model.joint_vocabulary:
        both = itertools.chain(texts(0, kind), texts(1, kind))
        letters = alphabet | corpus.target.alphabet
        joint = learn(both, letters, kind, size, settings.decompose_target, tags)
        return joint, joint
    sources = texts(0, settings.source_kind)
    shown = [compose(text) for source, _ in sample for text in cells(source, "text")]
    if sum(text != tidy(text) for text in shown) < _STRAY * len(shown):
        # A piece that is so seldom trained would only make a stray space change the output.
        sources = map(tidy, sources)
        alphabet = {letter for letter in alphabet if not unescape(letter).isspace()}
    # The spool has one place in its file, so two sides of symbols cannot be read at once.
    with ThreadPoolExecutor(1 if kind == "symbol" else 2) as pool:
        source, target = pool.map(
            learn,
            (sources, texts(1, kind)),
            (alphabet, corpus.target.alphabet),
            (settings.source_kind, kind),
            (settings.source_size, size),
            (settings.decompose_source, settings.decompose_target),
            (tags, None),
        )
    return source, target


def _encode(
    pairs: Iterable[Pair], vocabularies: Vocabularies, config: RunConfig, split: str
) -> Iterator[tuple[Pair, PairIds]]:
    counts: Counter[str] = Counter()
    lengths, columns = config.lengths, len(config.vocabulary.column_kinds)
    for chunk in chunks(pairs, 10_000):
        for text, _ in chunk:
            check_columns(text, columns, f"The {split} data")
        most = lengths.max_source, lengths.max_target
        sides = map(encode_within, vocabularies, zip(*chunk, strict=True), most)
        for pair, (source, long_source), (target, long_target) in zip(chunk, *sides, strict=True):
            if long_target or (long_source and not lengths.truncate_source):
                counts["skipped"] += 1
                continue
            counts["kept"] += 1
            counts["cut"] += long_source
            yield pair, (source, target)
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


def _cached(cache: Path, key: object, write: Callable[[Path], None]) -> Path:
    """The folder that `write` fills, once for each key. One cut short or damaged is made again."""
    home = cache / digest(key)
    seal = home.with_suffix(".digest")

    def checksum() -> bytes:
        return digest(sorted(home.glob("*"))).encode()

    cache.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache / ".lock"):
        if not (seal.exists() and seal.read_bytes() == checksum()):
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            write(home)
            seal.write_bytes(checksum())
    return home
