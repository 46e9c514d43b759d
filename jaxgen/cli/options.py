"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Encoding = Annotated[str, typer.Option(help="Encoding of the input files.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="KEY=VALUE", help="Change one setting. Repeatable."),
]
SourceColumn = Annotated[
    str | None, typer.Option(help="The sources' column, by name or number, if they are in a table.")
]
Header = Annotated[
    bool | None, typer.Option(help="Whether a table's first row names its columns, if in doubt.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write.  [default: stdout]")
]
