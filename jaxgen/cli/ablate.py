import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from jaxgen.cli import metric_options, options


def ablate(
    runs: options.Runs,
    source: Annotated[Path, Option(metavar="FILE", help="The test set's sources, one a line.")],
    ref: metric_options.References,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the results. A rerun resumes there.")],
    grid: Annotated[Path | None, Option(metavar="YAML", help="The grid, as a file.")] = None,
    decoder: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Repeatable.  [default: beam]")
    ] = None,
    sweeps: Annotated[
        list[str] | None,
        Option("--set", "-s", metavar="KEY=V1,V2,...", help="Try each value. Repeatable."),
    ] = None,
    metric: metric_options.Metrics = None,
    baseline: Annotated[
        str | None,
        Option(help="The setting to test against, such as width=5.  [default: the first]"),
    ] = None,
    valid_source: Annotated[
        Path | None, Option(metavar="FILE", help="Choose the best setting on these sources.")
    ] = None,
    valid_ref: Annotated[
        list[str] | None, Option(metavar="FILE", help="Their references. Repeatable.")
    ] = None,
    test: Annotated[
        Literal["bootstrap", "randomization"], Option(help="Paired test against the baseline.")
    ] = "bootstrap",
    resamples: Annotated[
        int | None, Option(help="[default: 1000, or 40 for each setting if that is more]")
    ] = None,
    seed: Annotated[int, Option(help="For decoders that sample, and for the resamples.")] = 0,
    checkpoint: options.Checkpoint = "best",
    max_tokens: options.MaxTokens = None,
    truncate: options.Truncate = False,
    encoding: options.Encoding = "utf-8-sig",
    ref_column: metric_options.RefColumns = None,
    group_by: metric_options.GroupBy = None,
    ref_lists: metric_options.RefLists = None,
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
) -> None:
    """Compare decoders and their settings, with intervals, tests and a report."""
    from jaxgen.data.lines import open_output
    from jaxgen.runs.loading import load
    from jaxgen.studies import ablation
    from jaxgen.studies.grid import read_grid

    result = ablation.ablate(
        load(*runs, checkpoint=checkpoint, max_tokens=max_tokens, truncate=truncate),
        source,
        ref,
        out=out,
        grid=read_grid(grid, decoder or (), sweeps or ()),
        metrics=metric or (),
        baseline=baseline,
        valid_source=valid_source,
        valid_ref=valid_ref or None,
        test=test,
        resamples=resamples,
        title=" + ".join(runs),
        seed=seed,
        ref_columns=ref_column or (),
        group_by=group_by,
        ref_lists=ref_lists,
        encoding=encoding,
        **metric_options.among(locals()),
    )
    with open_output(None) as stdout:
        width = shutil.get_terminal_size().columns if stdout.isatty() else sys.maxsize
        print(result.table.text(width), file=stdout)
