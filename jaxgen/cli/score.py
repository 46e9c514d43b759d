from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jaxgen.cli import model_options, options


@model_options.loading
def score(
    runs: model_options.Runs,
    source: Annotated[Path, Option(help="Sources, one a line.")],
    target: Annotated[Path, Option(help="The outputs to score, as lines or an n-best file.")],
    output: options.OutputFile = None,
    source_column: options.SourceColumn = None,
    target_column: Annotated[str | None, Option(help="The same for the outputs.")] = None,
    ids: Annotated[
        bool | None,
        Option(
            "--ids/--text",
            help="What to score of an n-best file.  [default: its ids, if they are the model's]",
        ),
    ] = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8-sig",
    *,
    loading: dict[str, Any],
) -> None:
    """Print the log-probability of each target, given its source."""
    from jaxgen.generation.files import score_files
    from jaxgen.generation.loading import load

    generator = load(*runs, **loading)
    columns: Any = {"source_column": source_column, "target_column": target_column}
    score_files(
        generator, source, target, output, **columns, ids=ids, header=header, encoding=encoding
    )
