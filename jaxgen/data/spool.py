"""One pass over a corpus, into a temporary copy that later passes read.

The copy lets a corpus come from a pipe or be larger than memory, and its checksums are the same
however the corpus was saved.
"""

import array
import functools
import hashlib
import itertools
import json
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

import numpy as np
from jaxtyping import UInt64

from jaxgen.console import log
from jaxgen.data.corpus import CorpusSettings, Split, read_pairs
from jaxgen.data.layout import escape
from jaxgen.data.profile import Profile, profile_of
from jaxgen.data.sources import Columns, check_columns, count_columns
from jaxgen.data.vocabulary import tidy
from jaxgen.errors import InputError, argument

Pair = tuple[str, str]
InMemory = Mapping[Split, Iterator[Pair]]
"""Pairs that take the place of those that the settings name."""
SourceHashes = UInt64[np.ndarray, "sources"]
MOST_HELD_OUT = 1000
SHARE_HELD_OUT = 0.05
_PROFILED = 2000  # pairs


@dataclass
class SideCounts:
    """What one side of the training pairs holds."""

    alphabet: set[str] = field(default_factory=set)
    size: int = 0  # in bytes, which compares across scripts better than words do


@dataclass(frozen=True)
class Past:
    """What the weights have met already: the sources they were trained on, and their corpus."""

    sources: SourceHashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    corpus: CorpusSettings = field(default_factory=CorpusSettings)


class Spool:
    """A corpus's training pairs in a file, and its validation pairs in memory.

    Attributes:
        trained_on: The sources of the training pairs, and those of the past.
        left_out: The pairs that were given for validation, but that the weights train on.
    """

    def __init__(
        self, train: Iterable[Pair], validation: Iterable[Pair] | None, file: IO[bytes], past: Past
    ) -> None:
        self._file = file
        self.source, self.target = SideCounts(), SideCounts()
        # White space has a checksum of its own, because runs of format 1 did not see it.
        digests = {name: hashlib.sha256() for name in ("training", "validation", "layout")}

        def note(pair: Pair, split: str) -> None:
            digests[split].update("{}\t{}\n".format(*map(tidy, pair)).encode())
            for side, text in zip((self.source, self.target), map(escape, pair), strict=True):
                digests["layout"].update(line := f"{text}\n".encode())
                if split == "training":
                    side.alphabet.update(text)
                    side.size += len(line) - 1

        hashes, of_pairs = array.array("Q"), array.array("Q")
        for pair in _whole_pairs(train, "training"):
            if not hashes:
                self.columns = count_columns(pair[0])
            check_columns(pair[0], self.columns, f"Training pair {len(hashes) + 1}")
            note(pair, "training")
            file.write(f"{json.dumps(pair, ensure_ascii=False)}\n".encode())
            hashes.append(_hash(pair[0]))
            of_pairs.append(_hash(*pair))
        self.count, sources = len(hashes), np.array(hashes)
        self._is_trained = np.ones(self.count, bool)
        if validation is None:
            validation = self._hold_out(sources, past)
        self.validation = list(_whole_pairs(validation, "validation"))
        for pair in self.validation:
            note(pair, "validation")
        self.checksums = {name: digest.hexdigest() for name, digest in digests.items()}
        self.trained_on: SourceHashes = np.union1d(past.sources, sources[self._is_trained])
        self.left_out: set[Pair] = set()
        self._leave_out_known(np.array(of_pairs)[self._is_trained], past)

    def pairs(self) -> Iterator[Pair]:
        """The training pairs, less any that are held out."""
        return self._read(self._is_trained)

    def sample(self, most: int) -> list[Pair]:
        return list(itertools.islice(self.pairs(), 0, None, -(-self.count // most)))

    @functools.cached_property
    def profile(self) -> Profile:
        return profile_of(self.sample(_PROFILED), self.columns)

    def _read(self, chosen: Iterable[bool]) -> Iterator[Pair]:
        self._file.seek(0)
        rows = map(json.loads, itertools.compress(self._file, chosen))
        kind = Columns if self.columns > 1 else str
        return ((kind(source), target) for source, target in rows)

    def _leave_out_known(self, trained_pairs: UInt64[np.ndarray, "pairs"], past: Past) -> None:
        hashes = np.array([(_hash(*pair), _hash(pair[0])) for pair in self.validation], np.uint64)
        is_known = np.isin(hashes[:, 0], trained_pairs)
        if len(past.sources):  # A resumed run cannot tell its parent's sources from its own.
            is_known |= np.isin(hashes[:, 1], self.trained_on)
        if is_known.all():  # This is no accident: it is how one checks that a model can overfit.
            log.warning("The validation data is training data, so its scores will be too high.")
        elif is_known.any():
            self.left_out = set(itertools.compress(self.validation, is_known))
            self.validation = list(itertools.compress(self.validation, ~is_known))
            log.warning("Left out %d validation pairs that are training pairs.", is_known.sum())

    def _hold_out(self, sources: SourceHashes, past: Past) -> Iterable[Pair]:
        """Whole sources that are new to the weights, chosen by hash, so the seed has no say."""
        remedy = (
            f"Give {argument('valid_pairs')}, or {argument('valid_source')} and "
            f"{argument('valid_target')}."
        )
        new = np.sort(sources[~np.isin(sources, past.sources)])
        if not len(new):
            if (inherited := read_pairs(past.corpus, "validation")) is None:
                raise InputError(f"The weights were trained on all these sources. {remedy}")
            log.info("init.run was trained on all these sources, so its validation data is used.")
            return inherited
        wanted = max(1, min(MOST_HELD_OUT, int(self.count * SHARE_HELD_OUT)))
        held = np.isin(sources, new[:wanted])
        if held.all() and (held := sources == new[0]).all():
            raise InputError(f"All pairs have one source, so none can be held out. {remedy}")
        self._is_trained = ~held
        log.info("No validation data given: held out %d of %d pairs.", held.sum(), self.count)
        return self._read(held)


@contextmanager
def spool(
    settings: CorpusSettings, past: Past | None = None, given: InMemory | None = None
) -> Iterator[Spool]:
    given = given or {}
    train = given.get("train") or read_pairs(settings, "train")
    if train is None:
        raise InputError(
            f"No training data. Give {argument('source')} and {argument('target')}, "
            f"{argument('pairs')}, a preset or a config file."
        )
    with tempfile.TemporaryFile() as file:
        validation = given.get("validation") or read_pairs(settings, "validation")
        yield Spool(train, validation, file, past or Past())


def _hash(*texts: str) -> int:
    """The first half decides what is held out. The second keeps millions of sources apart."""
    data = "\t".join(map(tidy, texts)).encode()
    return zlib.crc32(data) << 32 | zlib.crc32(data[::-1])


def _whole_pairs(pairs: Iterable[Pair], split: str) -> Iterator[Pair]:
    kept = skipped = 0
    for pair in pairs:
        if all(text.replace("\ufeff", "").strip() for text in pair):
            kept += 1
            yield pair
        else:
            skipped += 1
    if not kept:
        raise InputError(f"The {split} data holds no pair with text on both sides.")
    if skipped:
        log.warning("Skipped %d %s pairs with an empty side.", skipped, split)
