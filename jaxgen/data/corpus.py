"""Pairs of source and target text, from parallel files, a table or a named data set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self, get_args

import pydantic

from jaxgen.console import log
from jaxgen.data.datasets.named import MissingSplit, Segment, read_dataset
from jaxgen.data.headers import may_be_usual_names
from jaxgen.data.lines import one_line, zip_lines
from jaxgen.data.sources import join_columns
from jaxgen.data.tables import Table
from jaxgen.data.texts import one_or_many
from jaxgen.errors import InputError, argument, unknown_name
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
    train_split: str | None = None  # The data set's own names, where they are not the usual ones.
    valid_split: str | None = None
    test_split: str | None = None
    # A column's name or number (from 1), or a data set's field. A source may have several.
    source_field: str | tuple[str, ...] | None = None
    target_field: str | None = None
    header: bool | None = None  # Whether a table's first row names its columns.
    encoding: str = "utf-8-sig"

    @property
    def is_named(self) -> bool:
        return bool(self.dataset) and not (self.source or self.pairs)

    @pydantic.field_validator("source_field")
    @classmethod
    def _one_as_text(cls, fields: Any) -> Any:
        return fields[0] if isinstance(fields, tuple) and len(fields) == 1 else fields or None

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

    Several references come as several pairs. A named data set's sources are one line each, as
    `export` writes them for decoding. All other text is untouched.
    """
    if (examples := read_as_trained(settings, split)) is None:
        return None
    return ((source, target) for source, targets in examples for target in targets)


def read_as_trained(settings: CorpusSettings, split: Split) -> Iterator[Segment] | None:
    """`read_examples`, with the sources as `read_pairs` gives them."""
    examples = read_examples(settings, split)
    if examples and settings.is_named:
        return ((type(source)(one_line(source)), targets) for source, targets in examples)
    return examples


def read_examples(settings: CorpusSettings, split: Split) -> Iterator[Segment] | None:
    """Like `read_pairs`, but each source comes once, with its references."""
    if split not in get_args(Split):
        raise unknown_name("split", split, get_args(Split))
    s = settings
    source, target, pairs, own_name = {
        "train": (s.source, s.target, s.pairs, s.train_split or "train"),
        "validation": (s.valid_source, s.valid_target, s.valid_pairs, s.valid_split),
        "test": (None, None, None, s.test_split),
    }[split]
    if source and target:
        lines = zip_lines(source, target, encoding=settings.encoding, nfc=False)
        return ((text, [reference]) for text, reference in lines)
    if pairs:
        return _read_table(pairs, settings)
    if s.is_named:
        try:
            return read_dataset(str(s.dataset), own_name or split, s.source_field, s.target_field)
        except MissingSplit as error:
            if own_name:
                key = "valid" if split == "validation" else split
                raise InputError(f"{error} Name it with data.{key}_split.") from None
    return None


def _read_table(path: Path, settings: CorpusSettings) -> Iterator[Segment]:
    table = Table(path, settings.encoding)
    if table.is_empty:
        return
    columns, header = _columns(table, settings), settings.header
    if header is None and table.has_header is None and all(map(str.isdecimal, columns)):
        first = [table.names[(table.number(column) or 1) - 1] for column in columns]
        if not may_be_usual_names(first):
            # As a pair it loses nothing, and a header would be one odd pair among many.
            log.info(
                f"{table.name}: the first row ({table.listing()}) is read as data. If it is a "
                f"header, name a column with {argument('source_field')}."
            )
            header = False
    for line, (*sources, targets) in table.select(columns, header):
        source = join_columns([table.text(cell, line) for cell in sources])
        cells = targets if isinstance(targets, list) else [targets]
        references = [table.text(cell, line) for cell in cells] or [""]
        if source.strip() or any(map(str.strip, references)):
            yield source, references


def _columns(table: Table, settings: CorpusSettings) -> list[str]:
    """Those of the source, and then the target's."""
    sources, target = one_or_many(settings.source_field or []), settings.target_field
    if sources and target:
        return [*sources, target]
    if settings.header is not False:
        named = sources or [table.find("source", "src")]
        if all(named := [*named, target or table.find("target", "tgt", "trg")]):
            return named
    if len(table.names) == max(len(sources), 1) + 1:
        if given := sources or one_or_many(target or []):
            other = str(min({*range(1, len(given) + 2)} - set(map(table.number, given))))
            return [*(sources or [other]), target or other]
        if table.has_keys:  # Programs write keys in any order.
            log.info("%s: %r is read as the source and %r as the target.", table.name, *table.names)
        return ["1", "2"]
    raise InputError(
        f"{table.name}: choose the columns with {argument('source_field')} and "
        f"{argument('target_field')}. It has: {table.listing()}."
    )
