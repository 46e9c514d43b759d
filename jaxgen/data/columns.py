"""One column of a table, where a file with a text on each line would also do."""

from pathlib import Path

from jaxgen.data.rows import table_format
from jaxgen.data.tables import Table


def read_column(
    path: str | Path, column: str | None, chosen_by: str, header: bool | None, encoding: str
) -> list[str] | None:
    """The column's cells, or None if the file is to be read as lines.

    `chosen_by` is the name of the caller's argument for `column`. A table's whole rows are never
    taken for texts: they would often hold the references too.
    """
    if column is None and not (table_format(path) and Path(path).is_file()):
        return None
    table = Table(path, encoding, held=True)
    return table.texts(column or table.only_column(chosen_by), header)
