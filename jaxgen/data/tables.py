"""Tables, with columns picked by name or number."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.headers import is_header
from jaxgen.data.lines import compose, file_name, load_chunks, read_chunks
from jaxgen.data.rows import SAMPLE_ROWS, FileRow, read_rows
from jaxgen.errors import InputError, argument


class Table:
    """A table, to be read once. A blank row is a row of empty cells.

    `names` holds the keys of the first JSON object, or else the cells of the first full row, which
    may or may not be a header: `has_header` is None where the table does not show which.
    `held` says that the caller keeps every row, which limits the size.
    """

    def __init__(
        self, path: str | Path, encoding: str = "utf-8-sig", *, held: bool = False
    ) -> None:
        self.name = file_name(path)
        rows = read_rows((load_chunks if held else read_chunks)(path, encoding), self.name)
        self._rows, ahead = itertools.tee(rows)
        sample = list(itertools.islice((row for row in ahead if row.width), SAMPLE_ROWS))
        self.is_empty = not sample
        self.has_keys = bool(sample) and isinstance(sample[0].cells, dict)
        self.names = list(sample[0].cells) if self.has_keys else []
        self.has_header: bool | None = False
        if sample and not self.has_keys:
            self._titles = _count_titles(sample)
            sample = sample[self._titles :]
            # Columns on the right that are empty all the way down are a spreadsheet's padding.
            width = max(row.width for row in sample)
            texts = [[compose(str(cell).strip()) for cell in row.cells][:width] for row in sample]
            self.names, self.has_header = texts[0], is_header(texts)

    def find(self, *candidates: str) -> str | None:
        """The first of these names that a column has, whatever its case."""
        found = {name.casefold(): name for name in self.names}
        return next(
            (found[name.casefold()] for name in candidates if name.casefold() in found), None
        )

    def select(
        self,
        columns: Sequence[str | int],
        header: bool | None = None,
        optional: Sequence[str | int] = (),
    ) -> Iterator[FileRow]:
        """These columns of every row. Each is a name, `outer.inner` in JSON, or a number from 1.

        Naming a column says that there is a header. With numbers alone, `header` says so, and must
        where the table does not show it. Some JSON objects may lack the `optional` columns.
        """
        if self.is_empty:
            return
        fields = list(map(str, columns))
        keys = [self._key(field) for field in fields]
        if self.has_keys:
            yield from self._select_keys(keys, {self._key(str(field)) for field in optional})
            return
        if not all(field.isdecimal() for field in fields) or self._has_header(header):
            self._skip_header()
        for row in self._rows if len(self.names) == 1 else _without_trailing_blanks(self._rows):
            line, cells = row
            if isinstance(cells, dict):
                raise InputError(f"{self.name}, line {line}: an object among arrays. Use one kind.")
            if len(cells) > len(self.names) and row.width > len(self.names):
                raise InputError(
                    f"{self.name}, line {line}: {row.width} columns, where the first row has "
                    f"{len(self.names)}. Remove the extra separator, or in CSV quote the text."
                )
            yield FileRow(line, [cells[key] if key < len(cells) else "" for key in keys])

    def texts(self, column: str, header: bool | None = None) -> list[str]:
        """One column of every row, as text."""
        return [self.text(cell, line) for line, (cell,) in self.select([column], header)]

    def text(self, cell: Any, line: int) -> str:
        """A cell as text. Null and NaN are empty, and a number is written out."""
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
        return text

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

    def only_column(self, chosen_by: str) -> str:
        """For a caller whose argument of that name was not given."""
        if self.has_keys or len(self.names) > 1:
            raise InputError(
                f"{self.name} is a table. Choose a column with {argument(chosen_by)}. "
                f"It has: {self.listing()}."
            )
        return "1"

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

    def _select_keys(self, keys: list[str], optional: set[str]) -> Iterator[FileRow]:
        absences: dict[str, InputError | None] = {}  # None once any object has had the key.
        for line, record in self._rows:
            cells = []
            for key in keys:
                try:
                    cells.append(self._value(record, key, line))
                    absences[key] = None
                except InputError as error:
                    if key not in optional:
                        raise
                    cells.append(None)
                    absences.setdefault(key, error)
            yield FileRow(line, cells)
        if misspelt := next(filter(None, absences.values()), None):
            raise misspelt

    def _value(self, record: Any, key: str, line: int) -> Any:
        for part in [key] if key in record else key.split("."):
            if not isinstance(record, dict) or part not in record:
                found = ", ".join(record) if isinstance(record, dict) else "none"
                raise InputError(f"{self.name}, line {line}: no field '{key}'. It has: {found}.")
            record = record[part]
        return record

    def _has_header(self, header: bool | None) -> bool:
        settled = self.has_header if header is None else header
        if settled is None:
            name = argument("header")
            answers = f"{name} or --no-header" if name == "--header" else f"{name}=True or False"
            raise InputError(
                f"{self.name}: the first row ({self.listing()}) may be a header or data. "
                f"Say which, with {answers}."
            )
        return settled

    def _skip_header(self) -> None:
        filled = (row for row in self._rows if row.width)
        next(itertools.islice(filled, self._titles, None))
        if self._titles:
            log.info(f"{self.name}: skipped {self._titles} line(s) above the header.")


def _count_titles(sample: list[FileRow]) -> int:
    """Rows of one cell at the top of a wider table."""
    titles = len(list(itertools.takewhile(lambda row: row.width == 1, sample)))
    return titles if 2 * titles <= len(sample) else 0


def _without_trailing_blanks(rows: Iterable[FileRow]) -> Iterator[FileRow]:
    """Empty lines at the end of a file are not rows, and nor is a closing Markdown fence."""
    pending = []
    for row in rows:
        pending.append(row)
        if len(row.cells) > 1 or (row.width and row.cells != ["```"]):
            yield from pending
            pending = []
