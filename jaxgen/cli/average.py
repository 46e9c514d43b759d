from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def average(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="One run, or several from the same start.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, which becomes a run.")],
    checkpoint: Annotated[
        list[str] | None,
        Option(
            metavar="best|latest|STEP",
            help="Take this one from each run. Repeatable.  "
            "[default: one run's latest ones, or the best of each of several]",
        ),
    ] = None,
    last: Annotated[int | None, Option(metavar="N", help="Take each run's last N instead.")] = None,
) -> None:
    """Average the weights of several checkpoints into a new run."""
    import jaxgen

    jaxgen.average(*runs, out=out, checkpoint=checkpoint or (), last=last)
