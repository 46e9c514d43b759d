"""Rows of TSV, CSV, JSON Lines and JSON arrays, streamed, with columns picked by name or number."""

import csv
import itertools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxgen.console import log
from jaxgen.data.json_records import read_json_records
from jaxgen.data.lines import MAX_LINE_CHARACTERS, file_name, read_chunks, split_lines
from jaxgen.errors import InputError

_FORMATS = {".tsv": "tsv", ".csv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_SAMPLE_ROWS = 50
_USUAL_HEADING = re.compile(
    r"(source|src|target|tgt|trg|input|output|text|document|article|summary|ref|reference|mr"
    r"|translation)([ _]?\w+)?|de|en|fr|es|it|pt|nl|cs|pl|ro|ru|tr|ar|hi|zh|ja|ko"
)


class Row(NamedTuple):
    line: int
    cells: Any


def table_format(path: str | Path) -> str | None:
    """The format that a file's name announces, if any."""
    return _FORMATS.get(Path(str(path).lower().removesuffix(".gz")).suffix)


class Table:
    """A table, to be read once. Blank rows are left out.

    `names` holds the keys of the first JSON object, or else the cells of the first full row, which
    may or may not be a header.
    """

    def __init__(self, path: str | Path, encoding: str = "utf-8-sig") -> None:
        self.name = file_name(path)
        rows = _read_rows(path, encoding)
        sample = list(itertools.islice(rows, _SAMPLE_ROWS))
        self.has_keys = bool(sample) and isinstance(sample[0].cells, dict)
        self._titles = [] if self.has_keys else _leading_titles(sample)
        sample = sample[len(self._titles) :]
        self._rows = itertools.chain(sample, rows)
        self.is_empty = not sample
        if self.has_keys:
            self.names = list(sample[0].cells)
        else:
            # Columns on the right that are empty all the way down are a spreadsheet's padding.
            width = max((_width(row.cells) for row in sample), default=0)
            first = sample[0].cells[:width] if sample else []
            self.names = [unicodedata.normalize("NFC", str(cell).strip()) for cell in first]

    def find(self, *candidates: str) -> str | None:
        """The first of these names that a column has, whatever its case."""
        found = {name.casefold(): name for name in self.names}
        return next(
            (found[name.casefold()] for name in candidates if name.casefold() in found), None
        )

    def select(self, fields: Sequence[str], header: bool | None = None) -> Iterator[Row]:
        """These columns of every row. A field is a name, `outer.inner` in JSON, or a number from 1.

        Naming a column says that the first row is a header. With numbers alone and `header` unset,
        it is one only if it holds usual column names, and a note says which way it was read.
        """
        if self.is_empty:
            return
        keys = [self._key(field) for field in fields]
        if self.has_keys:
            for line, record in self._rows:
                yield Row(line, [self._value(record, key, line) for key in keys])
            return
        if self._has_header(fields, keys, header):
            next(self._rows)
        else:
            self._rows = itertools.chain(self._titles, self._rows)
        for line, cells in self._rows:
            if isinstance(cells, dict):
                raise InputError(f"{self.name}, line {line}: an object among arrays. Use one kind.")
            if _width(cells) > len(self.names):
                raise InputError(
                    f"{self.name}, line {line}: {_width(cells)} columns, where the first row has "
                    f"{len(self.names)}. Remove the extra separator, or in CSV quote the text."
                )
            yield Row(line, [cells[key] if key < len(cells) else "" for key in keys])

    def text(self, cell: Any, line: int) -> str:
        """A cell as text in NFC. A null is empty, and a number is written out."""
        if isinstance(cell, list | dict):
            kind = "a list" if isinstance(cell, list) else f"an object ({', '.join(cell)})"
            raise InputError(
                f"{self.name}, line {line}: {kind} stands where text should. Choose another field."
            )
        text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError(
                f"{self.name}, line {line}: half of a \\u surrogate pair. Mend or remove it."
            ) from None
        return unicodedata.normalize("NFC", text)

    def number(self, field: str) -> int | None:
        """A column's place, from 1."""
        key = self._key(field)
        if self.has_keys:
            return self.names.index(key) + 1 if key in self.names else None
        return key + 1

    def listing(self) -> str:
        """The columns, for a message."""
        return ", ".join(
            f"{number} {name[:30]!r}" for number, name in enumerate(self.names[:20], 1)
        )

    def _key(self, field: str) -> Any:
        """A key into JSON objects, or an index into rows."""
        if field.isdecimal() and not (self.has_keys and field in self.names):
            if 1 <= int(field) <= len(self.names):
                return self.names[int(field) - 1] if self.has_keys else int(field) - 1
        elif self.has_keys:
            return field if field in self.names else self.find(field) or field
        elif name := field if field in self.names else self.find(field):
            if self.names.count(name) > 1:
                raise InputError(f"{self.name} has two columns '{name}'. Choose one by number.")
            return self.names.index(name)
        raise InputError(f"{self.name} has no column '{field}'. It has: {self.listing()}.")

    def _value(self, record: Any, key: str, line: int) -> Any:
        for part in [key] if key in record else key.split("."):
            if not isinstance(record, dict) or part not in record:
                found = ", ".join(record) if isinstance(record, dict) else "none"
                raise InputError(f"{self.name}, line {line}: no field '{key}'. It has: {found}.")
            record = record[part]
        return record

    def _has_header(self, fields: Sequence[str], keys: list[int], header: bool | None) -> bool:
        if not all(field.isdecimal() for field in fields):
            if header is False:
                raise InputError(f"With header=false, choose the columns of {self.name} by number.")
            header = True
        elif header is None:
            first = [self.names[key] for key in keys]
            header = all(_USUAL_HEADING.fullmatch(name.casefold()) for name in first)
            log.info(
                f"{self.name}: the first row ({', '.join(repr(name[:30]) for name in first)}) is "
                f"read as {'a header' if header else 'data'}. "
                f"If it is {'data, set header=false' if header else 'a header, set header=true'}."
            )
        if header and self._titles:
            log.info(f"{self.name}: skipped {len(self._titles)} line(s) above the header.")
        return header


def _width(cells: Sequence[Any]) -> int:
    """The number of cells, but for the empty ones that spreadsheets add on the right."""
    width = len(cells)
    while width and isinstance(cells, list) and not str(cells[width - 1]).strip():
        width -= 1
    return width


def _leading_titles(sample: list[Row]) -> list[Row]:
    """Rows of one cell at the top of a wider table."""
    titles = list(itertools.takewhile(lambda row: _width(row.cells) == 1, sample))
    return titles if 2 * len(titles) <= len(sample) else []


def _read_rows(path: str | Path, encoding: str) -> Iterator[Row]:
    name, chunks = file_name(path), read_chunks(path, encoding)
    start = next(chunks, "")
    chunks = itertools.chain([start], chunks)
    kind = table_format(path)
    if kind == "json" or (kind is None and re.match(r'\s*(\{\s*"|\[\s*[\[{"])', start)):
        return itertools.starmap(Row, read_json_records(chunks, name))
    lines = split_lines(chunks, name)
    if kind == "tsv" or (kind is None and "\t" in start.strip().partition("\n")[0]):
        rows = (Row(number, line.split("\t")) for number, line in enumerate(lines, 1))
    else:
        sample = list(itertools.islice(lines, _SAMPLE_ROWS))
        rows = _read_csv(itertools.chain(sample, lines), _delimiter(sample), name)  # type: ignore[assignment]
    return (row for row in rows if _width(row.cells))


def _delimiter(sample: list[str]) -> str:
    """The separator that gives most rows one width. Commas lose a tie: text is full of them."""

    def regular_rows(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        try:
            for row in _read_csv(sample, delimiter, name=""):
                widths[len(row.cells)] += bool(row.cells)
        except InputError:  # The wrong separator, or a sample that ends inside quotes.
            pass
        most = max((rows for width, rows in widths.items() if width > 1), default=0)
        return most if most > widths[1] else 0

    best = max("\t;,", key=regular_rows)
    return best if regular_rows(best) else ","


def _read_csv(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True)
    while True:
        line = reader.line_num + 1
        # The limit is the whole process's, so it is raised only while a row is being read.
        usual_limit = csv.field_size_limit(MAX_LINE_CHARACTERS)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(
                f"{name}, line {line}: not valid CSV ({str(error).partition(' - ')[0]}). End lines "
                "with LF or CRLF, close each quoted cell, and double the quotes inside it."
            ) from None
        finally:
            csv.field_size_limit(usual_limit)
        if cells is None:
            return
        yield Row(line, cells)
