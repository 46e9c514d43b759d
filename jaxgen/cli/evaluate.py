import json
from typing import Annotated, Any

from typer import Argument, Option

from jaxgen.cli import metric_options, options


@metric_options.scoring
def evaluate(
    hypotheses: Annotated[
        list[str],
        Argument(
            metavar="HYP...", help="A text or n-best file for each system; - is standard input."
        ),
    ],
    ref: metric_options.References = [],  # noqa: B006
    metric: metric_options.Metrics = None,
    oracle: metric_options.Oracle = False,
    diversity: metric_options.Diversity = False,
    by_length: metric_options.ByLength = False,
    length_edges: metric_options.LengthEdges = None,
    source: Annotated[
        str | None, Option(metavar="FILE", help="For --by-length, or a metric that reads them.")
    ] = None,
    source_column: options.SourceColumn = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, an object a system.")] = False,
    test: metric_options.PairedTest = "randomization",
    resamples: metric_options.Resamples = None,
    seed: Annotated[int, Option(help="Seed of the resamples.")] = 0,
    hyp_column: Annotated[
        str | None, Option(help="The outputs' column, if HYP is a table.  [default: text]")
    ] = None,
    *,
    scoring: dict[str, Any],
) -> None:
    """Score outputs against references, with intervals and paired tests."""
    from jaxgen.data.output import open_output
    from jaxgen.metrics.evaluation import evaluate_files, format_results

    results = evaluate_files(
        hypotheses,
        ref,
        metric,
        oracle=oracle,
        diversity=diversity,
        by_length=by_length,
        length_edges=length_edges,
        source=source,
        source_column=source_column,
        hyp_column=hyp_column,
        test=test,
        resamples=resamples,
        seed=seed,
        **scoring,
    )
    with open_output(None) as out:
        text = json.dumps(results, indent=2) if as_json else format_results(results, hypotheses)
        print(text, file=out)
