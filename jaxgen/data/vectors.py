"""Word vectors from word2vec and GloVe text files."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from jaxgen.data.lines import read_lines
from jaxgen.errors import InputError

_WORD2VEC_HEADER = re.compile(r"\d+ (\d+)")


def read_vectors(
    path: str | Path, wanted: Collection[str], encoding: str = "utf-8-sig"
) -> dict[str, np.ndarray]:
    """The float32 vectors of those wanted words that the file has. A word's first line counts.

    Only the wanted lines are parsed and kept, so the file may be far larger than memory.
    """
    missing = set(wanted)
    vectors = {}
    size = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        line = line.replace("\t", " ").strip(" ")
        if not line:
            continue
        if not size:
            header = _WORD2VEC_HEADER.fullmatch(line)
            size = int(header[1]) if header else len(_cells(line)) - 1
            if not size:
                raise _bad_line(path, number, "a word and its numbers")
            if header:
                continue
        if line.partition(" ")[0] not in missing:
            continue
        word, *numbers = _cells(line)
        if len(numbers) > size and not _is_number(numbers[0]):
            continue  # A phrase that starts with the wanted word. GloVe's largest file has some.
        try:
            with np.errstate(over="ignore"):
                vector = np.array(numbers, dtype=np.float32)
        except ValueError:
            vector = None
        if vector is None or len(vector) != size or not np.isfinite(vector).all():
            raise _bad_line(path, number, f"a word and {size} finite numbers")
        vectors[word] = vector
        missing.remove(word)
    if not size:
        raise _bad_line(path, 1, "a word and its numbers")
    return vectors


def _cells(line: str) -> list[str]:
    # Not str.split(), which would cut words at no-break spaces.
    return [cell for cell in line.split(" ") if cell]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\.?\d[\d.eE+-]*", cell))


def _bad_line(path: str | Path, number: int, expected: str) -> InputError:
    return InputError(
        f"{path}, line {number}: expected {expected}, separated by spaces. "
        "Give a word2vec or GloVe file in text form."
    )
