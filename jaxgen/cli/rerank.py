import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from jaxgen.cli import metric_options, model_options, options
from jaxgen.console import log
from jaxgen.errors import InputError

# \b keeps the lines from being wrapped.
_FEATURES_HELP = """\b
What to rank by. Repeatable.
RUN or hf:NAME: log p(output | source)
reverse:RUN: log p(source | output)
lm:hf:NAME: log p(output)
log_prob, score: as the file has them
length: the output's tokens
chrf, bleu, ...: agreement with its list
FILE.py:NAME: your own function"""


@metric_options.scoring
@model_options.loading
def rerank(
    nbest: Annotated[
        Path, Argument(metavar="NBEST", help="The jsonl of generate; - is standard input.")
    ],
    features: Annotated[list[str], Option("--with", metavar="FEATURE", help=_FEATURES_HELP)],
    more_features: Annotated[list[str] | None, Argument(metavar="FEATURE", hidden=True)] = None,
    source: Annotated[
        Path | None, Option(help="Sources, one a line, if a feature reads them.")
    ] = None,
    weights: Annotated[
        list[str] | None,
        Option("--weight", metavar="FEATURE=W", help="Repeatable.  [default: 1 for each]"),
    ] = None,
    valid_nbest: Annotated[Path | None, Option(help="Fit the weights on these lists.")] = None,
    valid_source: Annotated[Path | None, Option(help="Their sources.")] = None,
    valid_ref: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Their references. Repeatable.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What the weights are fitted to.  [default: bleu]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="For the restarts of the fit.")] = 0,
    output: options.OutputFile = None,
    format: Annotated[
        Literal["jsonl", "text"], Option(help="text gives only the best of each list.")
    ] = "jsonl",
    source_column: options.SourceColumn = None,
    reverse_template: Annotated[
        str | None, Option(metavar="TEXT", help="The --template of reverse: models.")
    ] = None,
    *,
    loading: dict[str, Any],
    scoring: dict[str, Any],
) -> None:
    """Order n-best lists by a weighted sum of models and functions."""
    import jaxgen

    reranked = jaxgen.rerank(
        nbest,
        source,
        [*features, *(more_features or [])],
        weights=_by_name(weights or []),
        valid_nbest=valid_nbest,
        valid_source=valid_source,
        valid_ref=valid_ref or None,
        metric=metric,
        seed=seed,
        source_column=source_column,
        reverse_template=reverse_template,
        **loading,
        **scoring,
    )
    if found := reranked.validation:
        message = (
            "Validation {metric}: {before:.4g} before, {after:.4g} reranked, {oracle:.4g} oracle."
        )
        log.info("%s", message.format(**found))
    flags = (f"--weight {shlex.quote(f'{name}={w:g}')}" for name, w in reranked.weights.items())
    log.info("Weights: %s", " ".join(flags))
    reranked.write(output, format)


def _by_name(weights: list[str]) -> dict[str, Any]:
    """A feature's name may hold = too, as in `mine.py:overlap(order=2)`."""
    found: dict[str, Any] = {}
    for text in weights:
        name, _, value = text.rpartition("=")
        if not name or found.setdefault(name, value) != value:
            raise InputError(f"--weight {text}: give each feature one weight, as FEATURE=NUMBER.")
    return found
