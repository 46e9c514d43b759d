from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxgen.cli import model_options


def save(
    run: Annotated[Path, Argument(metavar="RUN", help="A run that began from hf:NAME.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    checkpoint: model_options.Checkpoint = "best",
) -> None:
    """Write a fine-tuned run as a folder that transformers loads."""
    import jaxgen

    jaxgen.save(run, out=out, checkpoint=checkpoint)
