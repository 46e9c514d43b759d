from pathlib import Path
from typing import Annotated

import typer

from jaxgen.cli.options import SourceField


def export(
    dataset: Annotated[
        str, typer.Argument(help="multi30k, dialogsum, e2e, cmudict, g2p/LANGUAGE, or a TFDS name.")
    ],
    out: Annotated[Path, typer.Option(help="Folder for SPLIT.source and SPLIT.ref.")],
    split: Annotated[str, typer.Option(help="train, validation, test, or its own name.")] = "test",
    source_field: SourceField = None,
    target_field: Annotated[str | None, typer.Option(help="Field that holds the target.")] = None,
) -> None:
    """Write one split of a named data set as plain files, and print their paths."""
    from jaxgen.data.export import export as write

    source, references = write(
        dataset, out, split, source_field=source_field, target_field=target_field
    )
    print(source, *references, sep="\n")
