"""The rows of TSV, CSV, JSON Lines and JSON arrays, streamed."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxgen.console import log
from jaxgen.data.json_records import read_json_records
from jaxgen.data.lines import MAX_LINE_CHARACTERS, split_lines
from jaxgen.errors import InputError

SAMPLE_ROWS = 200
_FORMATS = {".tsv": "tsv", ".csv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{"])')
_SEPARATOR_LINE = re.compile(r'\ufeff?"?sep=([^\w"\r\n])"?[,;\t]*\r?\n')  # as Excel reads it
# Quotes stand around a cell, or around the lines of one, and are doubled inside it.
_AS_SPREADSHEETS_QUOTE = re.compile(r'"?(?:[^"]|"")*+"?')


class FileRow(NamedTuple):
    line: int
    cells: Any

    @property
    def width(self) -> int:
        """The number of cells, but for the empty ones that spreadsheets add on the right."""
        width = len(self.cells)
        while width and isinstance(self.cells, list) and not str(self.cells[width - 1]).strip():
            width -= 1
        return width


def table_format(path: str | Path) -> str | None:
    """The format that a file's name announces, if any."""
    return _FORMATS.get(Path(str(path).lower().removesuffix(".gz")).suffix)


def read_rows(chunks: Iterator[str], name: str) -> Iterator[FileRow]:
    """Every row, blank ones too. Where the name announces no format, the first line decides."""
    start = next(chunks, "")
    kind = table_format(name)
    if kind == "json" or (kind is None and _JSON_START.match(start)):
        return _read_json(itertools.chain([start], chunks), name)
    declared = _SEPARATOR_LINE.match(start)
    if declared:  # A blank line in its place keeps the others' numbers.
        start = "\n" + start[declared.end() :]
    lines = split_lines(itertools.chain([start], chunks), name)
    if kind == "tsv" or (kind is None and "\t" in start.strip().partition("\n")[0]):
        rows = _read_tsv(lines, name)
    else:
        sample = list(itertools.islice(lines, SAMPLE_ROWS))
        delimiter = declared[1] if declared else _delimiter(sample)
        # Typed by hand as `a, b`. Elsewhere a space after the separator is the cell's own indent.
        split = [line for line in sample if delimiter in line]
        is_spaced = bool(split) and all(f"{delimiter} " in line for line in split)
        rows = _read_csv(itertools.chain(sample, lines), delimiter, name, is_spaced)
    return itertools.islice(rows, bool(declared), None)


def _read_json(chunks: Iterator[str], name: str) -> Iterator[FileRow]:
    for line, record in read_json_records(chunks, name):
        if not isinstance(record, dict | list):
            raise InputError(f"{name}, line {line}: not a record. Give JSON objects or arrays.")
        yield FileRow(line, record)


def _read_tsv(lines: Iterable[str], name: str) -> Iterator[FileRow]:
    """Quotes are text, unless they plainly hold a cell's lines together, which is refused."""
    first_quoted, may_be_added = 0, True
    opened = 0  # the line on which a quote opens a cell that has not ended yet
    widths: set[int] = set()
    for number, line in enumerate(lines, 1):
        cells = line.split("\t")
        if opened or line:
            widths.add(len(cells))
        if may_be_added and '"' in line:
            may_be_added = all(map(_AS_SPREADSHEETS_QUOTE.fullmatch, cells))
            first_quoted = first_quoted or number
            closes = opened and cells[0].endswith('"') and cells[0].count('"') % 2
            # Lines that each have all of several columns are rows, whatever their quotes.
            if closes and may_be_added and (len(widths) > 1 or 1 in widths):
                raise InputError(
                    f"{name}, line {opened}: a quoted cell spans lines, but in TSV quotes are "
                    "text. End the file's name in .csv, where a spreadsheet's quotes are read."
                )
            opened = number if cells[-1].startswith('"') and cells[-1].count('"') % 2 else opened
        yield FileRow(number, cells)
    if first_quoted and may_be_added:
        log.warning(
            f"{name}, line {first_quoted}: the quotes around a cell are kept as text. "
            "If a spreadsheet added them, end the file's name in .csv, where they are removed."
        )


def _delimiter(sample: list[str]) -> str:
    """The separator that gives most rows one width. Commas lose a tie: text is full of them."""

    def regular_rows(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        try:
            for row in _read_csv(sample, delimiter, name="", is_spaced=True):
                widths[len(row.cells)] += bool(row.cells)
        except InputError:  # The wrong separator, or a sample that ends inside quotes.
            pass
        most = max((rows for width, rows in widths.items() if width > 1), default=0)
        return most if most > widths[1] else 0

    best = max("\t;,", key=regular_rows)
    return best if regular_rows(best) else ","


def _read_csv(
    lines: Iterable[str], delimiter: str, name: str, is_spaced: bool
) -> Iterator[FileRow]:
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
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
        yield FileRow(line, cells)
