"""The options of the commands that load a model."""

import functools
import inspect
from typing import Annotated, Any, Literal

from typer import Argument, Option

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


def _loading(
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
        Option(help="The last two are approximate, and faster on some CPUs."),
    ] = "float32",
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
    """Only its signature is used. The names are those of `jaxgen.load`'s arguments."""


def added(command: Any) -> Any:
    """Shows typer these options in place of the command's `loading`, which then gets them."""
    shared = inspect.signature(_loading).parameters
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        parameters += shared.values() if name == "loading" else [parameter]

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        loading = {name: options.pop(name) for name in shared}
        command(**options, loading=loading)

    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return gathered
