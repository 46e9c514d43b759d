"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Encoding = Annotated[str, typer.Option(help="Encoding of the input files.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="KEY=VALUE", help="Change one setting. Repeatable."),
]
Runs = Annotated[
    list[str], typer.Argument(metavar="RUN...", help="A run's folder. Several form an ensemble.")
]
SourceColumn = Annotated[
    str | None, typer.Option(help="The sources' column, by name or number, if they are in a table.")
]
Header = Annotated[
    bool | None, typer.Option(help="Whether a table's first row names its columns, if in doubt.")
]
Checkpoint = Annotated[
    str, typer.Option(metavar="best|latest|STEP", help="Which of a run's weights to use.")
]
Precision = Annotated[
    Literal["float32", "int8"], typer.Option(help="int8 is approximate, and faster on some CPUs.")
]
MaxTokens = Annotated[
    int | None, typer.Option(help="The longest source, in tokens.  [default: 8192]")
]
Truncate = Annotated[
    bool, typer.Option("--truncate", help="Cut longer sources instead of refusing them.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write.  [default: stdout]")
]
