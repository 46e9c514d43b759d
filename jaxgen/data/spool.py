"""One pass over a corpus, into a clean temporary copy that later passes read.

The copy lets a corpus come from a pipe or be larger than memory, and its checksum is the same
however the corpus was saved.
"""

import hashlib
import heapq
import itertools
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from jaxgen.console import log
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.data.vocabulary import tidy
from jaxgen.errors import InputError

Pair = tuple[str, str]
MOST_HELD_OUT = 1000
SHARE_HELD_OUT = 0.05


@dataclass
class Side:
    """What one side of the training pairs holds."""

    alphabet: set[str] = field(default_factory=set)
    size: int = 0  # in bytes, which compares across scripts better than words do

    def count(self, text: str) -> None:
        self.alphabet.update(text)
        self.size += len(text.encode())


class Spool:
    def __init__(
        self, train: Iterable[Pair], validation: Iterable[Pair] | None, file: IO[bytes]
    ) -> None:
        self._file = file
        self.source, self.target = Side(), Side()
        self.count = 0
        checksum = hashlib.sha256()
        for source, target in _whole_pairs(train, "training"):
            checksum.update(line := _line(source, target))
            file.write(line)
            self.source.count(source)
            self.target.count(target)
            self.count += 1
        self._held_out: set[str] = set()
        if validation is None:
            self.validation = self._hold_out()
        else:
            self.validation = list(_whole_pairs(validation, "validation"))
        validation_lines = b"".join(itertools.starmap(_line, self.validation))
        self.checksums = {
            "training": checksum.hexdigest(),
            "validation": hashlib.sha256(validation_lines).hexdigest(),
        }

    def pairs(self) -> Iterator[Pair]:
        """The training pairs, less any that are held out."""
        self._file.seek(0)
        for line in self._file:
            source, target = line.decode().removesuffix("\n").split("\t")
            if source not in self._held_out:
                yield source, target

    def sample(self, most: int) -> list[Pair]:
        return list(itertools.islice(self.pairs(), 0, None, -(-self.count // most)))

    def _hold_out(self) -> list[Pair]:
        """Whole sources are held out, by hash: none is on both sides, and the seed has no say."""
        wanted = max(1, min(MOST_HELD_OUT, int(self.count * SHARE_HELD_OUT)))
        ranked = heapq.nsmallest(
            wanted + 1, self.pairs(), key=lambda pair: (zlib.crc32(pair[0].encode()), pair[0])
        )
        sources = {source for source, _ in ranked[:wanted]}
        held = [pair for pair in self.pairs() if pair[0] in sources]
        if len(held) == self.count:
            log.warning("Too few different sources to hold any out: validating on training pairs.")
            return ranked
        self._held_out = sources
        log.info("No validation data given: held out %d of %d pairs.", len(held), self.count)
        return held


@contextmanager
def spool(settings: CorpusSettings) -> Iterator[Spool]:
    train = read_pairs(settings, "train")
    if train is None:
        raise InputError(
            "No training data. Give --source and --target, --pairs, a preset or a config file."
        )
    with tempfile.TemporaryFile() as file:
        yield Spool(train, read_pairs(settings, "validation"), file)


def _line(source: str, target: str) -> bytes:
    return f"{source}\t{target}\n".encode()


def _whole_pairs(pairs: Iterable[Pair], split: str) -> Iterator[Pair]:
    kept = skipped = 0
    for pair in pairs:
        source, target = map(tidy, pair)
        if source and target:
            kept += 1
            yield source, target
        else:
            skipped += 1
    if not kept:
        raise InputError(f"The {split} data holds no pair with text on both sides.")
    if skipped:
        log.warning("Skipped %d %s pairs with an empty side.", skipped, split)
