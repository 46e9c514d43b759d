"""Tables, with columns picked by name or number."""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.lines import file_name, load_chunks, read_chunks
from jaxgen.data.rows import SAMPLE_ROWS, Row, read_rows
from jaxgen.errors import InputError

_USUAL_HEADING = re.compile(
    r"(source|src|target|tgt|trg|input|output|text|document|article|summary|ref|reference|mr"
    r"|translation)([ _]?\w+)?|de|en|fr|es|it|pt|nl|cs|pl|ro|ru|tr|ar|hi|zh|ja|ko"
)
_IF_NOT_A_HEADER = "If not, put a header above it, or in training set data.header=false."


class Table:
    """A table, to be read once. Blank rows are left out.

    `names` holds the keys of the first JSON object, or else the cells of the first full row, which
    may or may not be a header. `held` says that the caller keeps every row, which limits the size.
    """

    def __init__(
        self, path: str | Path, encoding: str = "utf-8-sig", *, held: bool = False
    ) -> None:
        self.name = file_name(path)
        rows = read_rows((load_chunks if held else read_chunks)(path, encoding), self.name)
        sample = list(itertools.islice(rows, SAMPLE_ROWS))
        self.has_keys = bool(sample) and isinstance(sample[0].cells, dict)
        self._titles = [] if self.has_keys else _leading_titles(sample)
        sample = sample[len(self._titles) :]
        self._rows = itertools.chain(sample, rows)
        self.is_empty = not sample
        if self.has_keys:
            self.names = list(sample[0].cells)
        else:
            # Columns on the right that are empty all the way down are a spreadsheet's padding.
            width = max((row.width for row in sample), default=0)
            first = sample[0].cells[:width] if sample else []
            self.names = [unicodedata.normalize("NFC", str(cell).strip()) for cell in first]

    def find(self, *candidates: str) -> str | None:
        """The first of these names that a column has, whatever its case."""
        found = {name.casefold(): name for name in self.names}
        return next(
            (found[name.casefold()] for name in candidates if name.casefold() in found), None
        )

    def select(self, columns: Sequence[str | int], header: bool | None = None) -> Iterator[Row]:
        """These columns of every row. Each is a name, `outer.inner` in JSON, or a number from 1.

        Naming a column says that the first row is a header. With numbers alone and `header` unset,
        it is one only if it holds usual column names, and a note says which way it was read.
        """
        if self.is_empty:
            return
        fields = list(map(str, columns))
        keys = [self._key(field) for field in fields]
        if self.has_keys:
            for line, record in self._rows:
                yield Row(line, [self._value(record, key, line) for key in keys])
            return
        if self._has_header(fields, keys, header):
            next(self._rows)
        else:
            self._rows = itertools.chain(self._titles, self._rows)
        for row in self._rows:
            line, cells = row
            if isinstance(cells, dict):
                raise InputError(f"{self.name}, line {line}: an object among arrays. Use one kind.")
            if len(cells) > len(self.names) and row.width > len(self.names):
                raise InputError(
                    f"{self.name}, line {line}: {row.width} columns, where the first row has "
                    f"{len(self.names)}. Remove the extra separator, or in CSV quote the text."
                )
            yield Row(line, [cells[key] if key < len(cells) else "" for key in keys])

    def texts(self, column: str) -> list[str]:
        """One column of every row, as text."""
        return [self.text(cell, line) for line, (cell,) in self.select([column])]

    def text(self, cell: Any, line: int) -> str:
        """A cell as text in NFC. Null and NaN are empty, and a number is written out."""
        if isinstance(cell, list | dict):
            kind = "a list" if isinstance(cell, list) else f"an object ({', '.join(cell)})"
            raise InputError(
                f"{self.name}, line {line}: {kind} stands where text should. Choose another field."
            )
        if cell is None or cell != cell:
            return ""
        text = cell if isinstance(cell, str) else json.dumps(cell)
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

    def needs_column(self, option: str) -> InputError:
        if self.is_empty:
            return InputError(f"{self.name} is empty. There is nothing to score.")
        return InputError(
            f"{self.name} is a table. Choose a column with {option}. It has: {self.listing()}."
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
                + (_IF_NOT_A_HEADER if header else "If not, give columns by name.")
            )
        if header and self._titles:
            log.info(f"{self.name}: skipped {len(self._titles)} line(s) above the header.")
        return header


def _leading_titles(sample: list[Row]) -> list[Row]:
    """Rows of one cell at the top of a wider table."""
    titles = list(itertools.takewhile(lambda row: row.width == 1, sample))
    return titles if 2 * len(titles) <= len(sample) else []
