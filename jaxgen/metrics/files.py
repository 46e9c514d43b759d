"""Outputs, references and sources from files, as written: a segment a line, or a table's columns.

`header` says whether a table whose columns are chosen by number has one.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from jaxgen.data import nbest
from jaxgen.data.columns import read_column
from jaxgen.data.lines import (
    check_same_length,
    compose,
    file_name,
    load_chunks,
    load_lines,
    split_lines,
)
from jaxgen.data.rows import table_format
from jaxgen.data.sources import Fields
from jaxgen.data.tables import Table
from jaxgen.data.texts import one_or_many
from jaxgen.errors import InputError, argument

Lists = Literal["references", "sentences"]


def read_lists(
    path: str | Path,
    *,
    column: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
) -> list[list[str]]:
    """Each segment's outputs: from an n-best file, a text file's line, or a table's column."""
    name, kind = file_name(path), table_format(path)
    if kind in (None, "json") and (not kind or column in (None, "text")):
        is_nbest, chunks = nbest.peek(load_chunks(path, encoding))
        if is_nbest:
            lines = nbest.by_line(nbest.read_rows(chunks, name), name)
            return [[row["text"] for row in rows if nbest.is_real(row)] or [""] for rows in lines]
        if not kind:
            return [[line] for line in split_lines(chunks, name)]
    table = Table(path, encoding, held=True)
    named = table.find("text") if table.has_keys or header is not False else None
    cells = table.texts(column or named or table.only_column("hyp_column"), header)
    return [[cell] for cell in cells]


def read_sources(
    path: str | Path,
    *,
    column: Fields = None,
    group_by: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
) -> list[str]:
    """Lines or a column. If the references are grouped by that column, each source comes once."""
    cells = read_column(path, column, "source_column", header, encoding)
    if cells is None:
        return load_lines(path, encoding, nfc=False)
    is_grouped = group_by is not None and one_or_many(column or []) == [group_by]
    if not is_grouped:
        return cells
    return list({compose(cell): cell for cell in cells if cell.strip()}.values())


def read_references(
    paths: Sequence[str | Path],
    *,
    columns: Sequence[str] = (),
    group_by: str | None = None,
    lists: Lists | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
) -> list[list[str]]:
    """Each segment's references, gathered from all the files.

    A table gives one reference for each of `columns`. With `group_by`, the rows that agree in that
    column are one segment, placed where the first of them stands. `lists` says what a JSON list
    holds: several references, or the sentences of one.
    """
    paths, columns = one_or_many(paths), one_or_many(columns)
    if not paths:
        raise InputError("There is nothing to score against. Give at least one file of references.")
    if (columns or group_by) and not any(map(table_format, paths)):
        raise InputError(
            "Columns were chosen, but no reference file is a table. A table's name ends in "
            ".tsv, .csv, .jsonl or .json."
        )
    files = [
        _from_table(Table(path, encoding, held=True), columns, group_by, lists, header)
        if table_format(path)
        else [[line] for line in load_lines(path, encoding, nfc=False)]
        for path in paths
    ]
    check_same_length(*zip(map(file_name, paths), map(len, files), strict=True))
    return [[text for texts in parts for text in texts] for parts in zip(*files, strict=True)]


def _from_table(
    table: Table,
    columns: Sequence[str],
    group_by: str | None,
    lists: Lists | None,
    header: bool | None,
) -> list[list[str]]:
    columns = columns or [table.only_column("ref_columns")]
    segments: dict[str | int, list[str]] = {}
    rows = table.select([*columns, group_by] if group_by else columns, header, optional=columns[1:])
    for number, (line, cells) in enumerate(rows):
        own = cells[: len(columns)]
        texts = [text for cell in own for text in _references_in(cell, table, line, lists)]
        if not group_by:
            segments[number] = texts
        elif (key := compose(table.text(cells[-1], line))).strip():
            segments.setdefault(key, []).extend(texts)
        elif "".join(texts).strip():  # As below a spreadsheet's merged cell.
            raise InputError(
                f"{table.name}, line {line}: '{group_by}' is empty, so this reference belongs to "
                "no segment. Fill it in on every row."
            )
    return list(segments.values())


def _references_in(cell: Any, table: Table, line: int, lists: Lists | None) -> list[str]:
    if not isinstance(cell, list):
        return [table.text(cell, line)]
    if lists is None:
        raise InputError(
            f"{table.name}, line {line}: the reference is a list. Say what it holds with "
            f"{argument('ref_lists')}: references or sentences."
        )
    texts = [table.text(item, line) for item in cell]
    return texts if texts and lists == "references" else ["\n".join(texts)]
