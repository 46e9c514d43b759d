"""One column of a table, where a file with a text on each line would also do."""

from pathlib import Path

from jaxgen.data.rows import table_format
from jaxgen.data.tables import Table


def read_column(
    path: str | Path, column: str | None, option: str, encoding: str = "utf-8-sig"
) -> list[str] | None:
    """The column's cells, or None if the file is to be read as lines. `option` chooses the column.

    A table's whole rows are never taken for texts: they would often hold the references too.
    """
    if column is None and not (table_format(path) and Path(path).is_file()):
        return None
    table = Table(path, encoding, held=True)
    if column is not None:
        return table.texts(column)
    if table.has_keys or len(table.names) > 1:
        raise table.needs_column(option)
    return None
