"""Options that several commands share."""

from typing import Annotated

import typer

Encoding = Annotated[str, typer.Option(help="Encoding of the input files.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="KEY=VALUE", help="Change one setting. Repeatable."),
]
