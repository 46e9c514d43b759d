from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from jaxgen.cli.options import Header, Overrides, SourceField


def train(
    out: Annotated[Path, Option(help="The run's folder. If it holds this run, training resumes.")],
    config: Annotated[
        str | None, typer.Argument(metavar="[PRESET_OR_YAML]", help="Such as multi30k-de-en.")
    ] = None,
    source: Annotated[Path | None, Option(help="Training sources, one a line.")] = None,
    target: Annotated[Path | None, Option(help="Their targets.")] = None,
    valid_source: Annotated[Path | None, Option(help="By default, pairs are held out.")] = None,
    valid_target: Annotated[Path | None, Option(help="Their targets.")] = None,
    pairs: Annotated[Path | None, Option(help="Training pairs as TSV, CSV or JSON Lines.")] = None,
    valid_pairs: Annotated[Path | None, Option(help="Validation pairs, likewise.")] = None,
    dataset: Annotated[
        str | None, Option(help="Such as multi30k, g2p/fre, or a TFDS name.")
    ] = None,
    source_field: SourceField = None,
    target_field: Annotated[str | None, Option(help="The targets' column or field.")] = None,
    header: Header = None,
    encoding: Annotated[str | None, Option(help="Of the files.  [default: UTF-8]")] = None,
    epochs: Annotated[float | None, Option(help="By default, what suits the corpus.")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    overrides: Overrides = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Also log to RUN/tensorboard.")
    ] = False,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the Python code stored in the runs that are named.")
    ] = False,
) -> None:
    """Train a model, or resume its training."""
    from jaxgen.settings import parse_overrides
    from jaxgen.training.configure import configure

    flags = {
        "data.source": source,
        "data.target": target,
        "data.valid_source": valid_source,
        "data.valid_target": valid_target,
        "data.pairs": pairs,
        "data.valid_pairs": valid_pairs,
        "data.dataset": dataset,
        "data.source_field": source_field or None,
        "data.target_field": target_field,
        "data.header": header,
        "data.encoding": encoding,
        "training.epochs": epochs,
        "seed": seed,
    }
    given = {key: value for key, value in flags.items() if value is not None}
    checked = configure(config, parse_overrides(overrides or [], given))

    import jaxgen  # Only now, so that a mistake in the config is reported at once.

    jaxgen.train(checked, out=out, tensorboard=tensorboard, trust_code=trust_code)
