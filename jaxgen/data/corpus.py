"""Pairs of source and target text, from parallel files, a table or a named data set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self, get_args

import pydantic

from jaxgen.console import log
from jaxgen.data.datasets.named import Example, read_dataset
from jaxgen.data.lines import one_line, zip_lines
from jaxgen.data.tables import Table
from jaxgen.errors import InputError, unknown_name
from jaxgen.settings import Settings

Split = Literal["train", "validation", "test"]


class CorpusSettings(Settings):
    """Where the pairs are.

    Training files of your own replace `dataset` altogether, so a preset can be pointed at them.
    Validation files replace only its validation split.
    """

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    source: Path | None = None
    target: Path | None = None
    valid_source: Path | None = None
    valid_target: Path | None = None
    pairs: Path | None = None
    valid_pairs: Path | None = None
    dataset: str | None = None
    source_field: str | None = None  # A column's name or number (from 1), or a data set's field.
    target_field: str | None = None
    header: bool | None = None  # Whether a table's first row names its columns.
    encoding: str = "utf-8-sig"

    @pydantic.model_validator(mode="after")
    def _check_files(self) -> Self:
        for prefix in ("", "valid_"):
            source, target, pairs = (f"{prefix}{name}" for name in ("source", "target", "pairs"))
            if (getattr(self, source) is None) != (getattr(self, target) is None):
                raise ValueError(f"Give both {source} and {target}, or neither.")
            if getattr(self, source) and getattr(self, pairs):
                raise ValueError(f"Give either {source} and {target}, or {pairs}, not both.")
        return self


def read_pairs(settings: CorpusSettings, split: Split) -> Iterator[tuple[str, str]] | None:
    """A split's pairs in a fixed order, or None if there is no such split.

    Several references come as several pairs. Line breaks become spaces, as in plain files.
    """
    examples = read_examples(settings, split)
    if examples is None:
        return None
    return (
        (one_line(source), one_line(target)) for source, targets in examples for target in targets
    )


def read_examples(settings: CorpusSettings, split: Split) -> Iterator[Example] | None:
    """Like `read_pairs`, but each source comes once with its references, and keeps its lines."""
    if split not in get_args(Split):
        raise unknown_name("split", split, get_args(Split))
    source, target, pairs = {
        "train": (settings.source, settings.target, settings.pairs),
        "validation": (settings.valid_source, settings.valid_target, settings.valid_pairs),
        "test": (None, None, None),
    }[split]
    if source and target:
        lines = zip_lines(source, target, encoding=settings.encoding)
        return ((text, [reference]) for text, reference in lines)
    if pairs:
        return _read_table(pairs, settings)
    if settings.dataset and not (settings.source or settings.pairs):
        return read_dataset(settings.dataset, split, settings.source_field, settings.target_field)
    return None


def _read_table(path: Path, settings: CorpusSettings) -> Iterator[Example]:
    table = Table(path, settings.encoding)
    if table.is_empty:
        return
    for line, (source, targets) in table.select(_columns(table, settings), settings.header):
        references = targets if isinstance(targets, list) else [targets]
        yield table.text(source, line), [table.text(cell, line) for cell in references] or [""]


def _columns(table: Table, settings: CorpusSettings) -> list[str]:
    source, target = settings.source_field, settings.target_field
    if source and target:
        return [source, target]
    if settings.header is not False:
        named = source or table.find("source", "src"), target or table.find("target", "tgt", "trg")
        if named[0] and named[1]:
            return [named[0], named[1]]
    if len(table.names) == 2:
        if given := source or target:
            other = "1" if table.number(given) == 2 else "2"
            return [source or other, target or other]
        if table.has_keys:  # Programs write keys in any order.
            log.info("%s: %r is read as the source and %r as the target.", table.name, *table.names)
        return ["1", "2"]
    raise InputError(
        f"{table.name}: choose two columns with source_field and target_field. "
        f"It has: {table.listing()}."
    )
