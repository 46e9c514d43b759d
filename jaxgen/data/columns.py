"""Columns of a table as one text a row, where a file with a text on each line would also do."""

from pathlib import Path

from jaxgen.data.rows import table_format
from jaxgen.data.sources import Fields, join_columns
from jaxgen.data.tables import Table
from jaxgen.data.texts import one_or_many


def read_column(
    path: str | Path, column: Fields, chosen_by: str, header: bool | None, encoding: str
) -> list[str] | None:
    """The column's cells, or None if the file is to be read as lines.

    `chosen_by` is the name of the caller's argument for `column`. A table's whole rows are never
    taken for texts: they would often hold the references too.
    """
    if not column and not (table_format(path) and Path(path).is_file()):
        return None
    table = Table(path, encoding, held=True)
    rows = table.select(one_or_many(column or table.only_column(chosen_by)), header)
    return [join_columns([table.text(cell, line) for cell in cells]) for line, cells in rows]
