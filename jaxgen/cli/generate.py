from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from jaxgen.cli import model_options, options


@model_options.loading
def generate(
    runs: model_options.Runs,
    input: Annotated[
        Path, Option("--input", "-i", help="Sources, one a line.", show_default="stdin")
    ] = Path("-"),
    output: options.OutputFile = None,
    source_column: options.SourceColumn = None,
    decoder: Annotated[
        str | None,
        Option(help="The search. Change its settings with -s.  [default: the model's, or beam]"),
    ] = None,
    overrides: options.Overrides = None,
    format: Annotated[Literal["text", "jsonl"], Option(help="jsonl adds the scores.")] = "text",
    token_log_probs: Annotated[
        bool, Option("--token-log-probs", help="Add each token's log-probability to jsonl.")
    ] = False,
    attention: Annotated[bool, Option("--attention", help="Add attention to jsonl.")] = False,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="For decoders that sample.")] = 0,
    window: Annotated[
        int | None,
        Option(min=1, help="Lines decoded together.  [default: 4096, or 1 at a terminal]"),
    ] = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8-sig",
    *,
    loading: dict[str, Any],
) -> None:
    """Decode each line of the input."""
    from jaxgen.generation.decoders import make_decoder
    from jaxgen.generation.files import generate_file
    from jaxgen.generation.loading import load
    from jaxgen.settings import parse_overrides

    settings = parse_overrides(overrides or [])
    generator = load(*runs, **loading)
    generate_file(
        generator,
        input,
        output,
        make_decoder(decoder, settings, generator),
        format=format,
        seed=seed,
        window=window,
        source_column=source_column,
        header=header,
        encoding=encoding,
        token_log_probs=token_log_probs,
        attention=attention,
    )
