"""`jaxgen evaluate`."""

import json
from typing import Annotated, Literal

from typer import Argument, Option

from jaxgen.cli import metric_options
from jaxgen.cli.options import Encoding


def evaluate(
    hypotheses: Annotated[
        list[str],
        Argument(metavar="HYP...", help="A file for each system; - is standard input."),
    ],
    ref: metric_options.References,
    metric: metric_options.Metrics = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, an object a system.")] = False,
    test: Annotated[
        Literal["bootstrap", "randomization"], Option(help="Paired test against the first system.")
    ] = "bootstrap",
    resamples: Annotated[int, Option(help="For the intervals and the test.")] = 1000,
    seed: Annotated[int, Option(help="Seed of the resamples.")] = 0,
    lowercase: metric_options.Lowercase = False,
    language: metric_options.Language = None,
    tokenizer: metric_options.Tokenizer = None,
    rouge_stem: metric_options.RougeStem = True,
    rouge_references: metric_options.RougeReferences = "mean",
    rouge_sentences: metric_options.RougeSentences = "auto",
    bertscore_model: metric_options.BertscoreModel = None,
    bertscore_layer: metric_options.BertscoreLayer = None,
    bertscore_idf: metric_options.BertscoreIdf = False,
    bertscore_prefix_space: metric_options.BertscorePrefixSpace = False,
    hyp_column: Annotated[
        str | None, Option(help="The outputs' column, if HYP is a table.  [default: text]")
    ] = None,
    ref_column: metric_options.RefColumns = None,
    group_by: metric_options.GroupBy = None,
    ref_lists: metric_options.RefLists = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Score outputs against references, with intervals and paired tests."""
    from jaxgen.data.lines import open_output
    from jaxgen.metrics.evaluation import DEFAULT_METRICS, evaluate_files, format_results

    results = evaluate_files(
        hypotheses,
        ref,
        metric or DEFAULT_METRICS,
        hyp_column=hyp_column,
        ref_columns=ref_column or (),
        group_by=group_by,
        ref_lists=ref_lists,
        encoding=encoding,
        test=test,
        resamples=resamples,
        seed=seed,
        **metric_options.among(locals()),
    )
    with open_output(None) as out:
        text = json.dumps(results, indent=2) if as_json else format_results(results, hypotheses)
        print(text, file=out)
