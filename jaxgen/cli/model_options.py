"""The options of the commands that load a model."""

from typing import Annotated, Literal

from typer import Argument, Option

from jaxgen.cli.options import group

Runs = Annotated[
    list[str],
    Argument(
        metavar="RUN...",
        help="A run's folder, hf:NAME, or FILE.py:NAME of a generator. Several form an ensemble.",
    ),
]
Checkpoint = Annotated[
    str, Option(metavar="best|latest|STEP", help="Which of a run's weights to use.")
]


@group
def loading(
    *,
    template: Annotated[
        str | None, Option(metavar="TEXT", help="Wraps each source, as in 'Summarize: {source}'.")
    ] = None,
    chat: Annotated[
        bool, Option("--chat", help="Put each source in the model's own chat template.")
    ] = False,
    source_language: Annotated[
        str | None, Option(metavar="CODE", help="For NLLB and M2M, such as eng_Latn or en.")
    ] = None,
    target_language: Annotated[
        str | None, Option(metavar="CODE", help="The language to translate into.")
    ] = None,
    checkpoint: Checkpoint = "best",
    precision: Annotated[
        Literal["float32", "bfloat16", "int8"],
        Option(help="The last two are approximate, and faster on most hardware."),
    ] = "float32",
    shard: Annotated[
        bool | None,
        Option(help="Split the weights over the devices.  [default: if one cannot hold them]"),
    ] = None,
    max_tokens: Annotated[
        int | None,
        Option(help="The longest source, in tokens.  [default: 8192, or the model's positions]"),
    ] = None,
    truncate: Annotated[
        bool, Option("--truncate", help="Cut longer sources instead of refusing them.")
    ] = False,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the code of a run whose model is a user's class.")
    ] = False,
) -> None:
    """The names are those of `jaxgen.load`'s arguments."""
