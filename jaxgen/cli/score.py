from pathlib import Path
from typing import Annotated

from typer import Option

from jaxgen.cli import options


def score(
    runs: options.Runs,
    source: Annotated[Path, Option(help="Sources, one a line.")],
    target: Annotated[Path, Option(help="The outputs to score.")],
    output: options.Output = None,
    source_column: options.SourceColumn = None,
    target_column: Annotated[str | None, Option(help="The same for the outputs.")] = None,
    checkpoint: options.Checkpoint = "best",
    precision: options.Precision = "float32",
    max_tokens: options.MaxTokens = None,
    truncate: options.Truncate = False,
    encoding: options.Encoding = "utf-8-sig",
) -> None:
    """Print the log-probability of each target, given its source."""
    from jaxgen.generation.files import score_files
    from jaxgen.generation.loading import load

    generator = load(
        *runs, checkpoint=checkpoint, precision=precision, max_tokens=max_tokens, truncate=truncate
    )
    columns = {"source_column": source_column, "target_column": target_column}
    score_files(generator, source, target, output, **columns, encoding=encoding)
