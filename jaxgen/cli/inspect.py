from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from jaxgen.cli import model_options, options


@model_options.loading
def inspect(
    runs: model_options.Runs,
    text: Annotated[
        str, Argument(metavar="TEXT", help="The source, with a tab between any columns.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="PAGE.html", help="Where to write.")],
    ref: Annotated[
        str | None, Option(metavar="TEXT", help="Show where this output fell off the beam.")
    ] = None,
    decoder: Annotated[
        Literal["beam", "greedy"] | None,
        Option(help="The search. Change its settings with -s.  [default: the model's, or beam]"),
    ] = None,
    overrides: options.Overrides = None,
    *,
    loading: dict[str, Any],
) -> None:
    """Write a page that steps through one sentence's search tree."""
    from jaxgen.ablation import inspection
    from jaxgen.generation.loading import load
    from jaxgen.settings import parse_overrides

    settings = parse_overrides(overrides or [])
    generator = load(*runs, **loading)
    search = inspection.drawable_decoder(decoder, settings, generator)
    inspection.inspect(generator, text, search, out=output, ref=ref)
