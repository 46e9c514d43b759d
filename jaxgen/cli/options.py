"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Encoding = Annotated[str, typer.Option(help="Encoding of the input files.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="KEY=VALUE", help="Change one setting. Repeatable."),
]
LatexColumns = Annotated[
    str,
    typer.Option(metavar="KEY,...", help="The LaTeX table's columns, as summary.csv names them."),
]
SourceColumn = Annotated[
    list[str] | None,
    typer.Option(help="The sources' column in a table, by name or number. Repeat it for several."),
]
SourceField = Annotated[
    list[str] | None,
    typer.Option(help="The sources' column or field, by name or number. Repeat it for several."),
]
Header = Annotated[
    bool | None, typer.Option(help="Whether a table's first row names its columns, if in doubt.")
]
OutputFile = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write.  [default: stdout]")
]


def group(options: Callable) -> Callable:
    """Makes a decorator of a signature. Its options reach a command in one argument of its name."""
    shared = inspect.signature(options).parameters

    def add_to(command: Callable) -> Callable:
        parameters: list[inspect.Parameter] = []
        for name, parameter in inspect.signature(command).parameters.items():
            parameters += shared.values() if name == options.__name__ else [parameter]

        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            given[options.__name__] = {name: given.pop(name) for name in shared}
            command(**given)

        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return gathered

    return add_to
