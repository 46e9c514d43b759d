from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from jaxgen.cli import metric_options, model_options, options


@model_options.loading
@metric_options.scoring
def ablate(
    source: Annotated[Path, Option(metavar="FILE", help="The test set's sources, one a line.")],
    ref: metric_options.References,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the results. A rerun resumes there.")],
    runs: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN]...",
            help="A run's or a sweep's folder, hf:NAME, or FILE.py:NAME of a generator. Several "
            "form an ensemble. To compare them instead, give -s run=A,B.",
        ),
    ] = None,
    source_column: options.SourceColumn = None,
    grid: Annotated[Path | None, Option(metavar="YAML", help="The grid, as a file.")] = None,
    decoder: Annotated[
        list[str] | None,
        Option(
            metavar="NAME,...",
            help="Also FILE.py:NAME. Repeatable.  [default: the model's, or beam]",
        ),
    ] = None,
    sweeps: Annotated[
        list[str] | None,
        Option(
            "--set",
            "-s",
            metavar="KEY=V1,V2,...",
            help="Try each value, as in width=1,5 or run=A,B. Repeatable.",
        ),
    ] = None,
    metric: metric_options.Metrics = None,
    oracle: metric_options.Oracle = False,
    diversity: metric_options.Diversity = False,
    by_length: metric_options.ByLength = False,
    length_edges: metric_options.LengthEdges = None,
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
    test: metric_options.PairedTest = "randomization",
    resamples: metric_options.Resamples = None,
    seed: Annotated[int, Option(help="For decoders that sample, and for the resamples.")] = 0,
    latex_columns: options.LatexColumns = "",
    executor: Annotated[Literal["local", "slurm"], Option(help="Where searches run.")] = "local",
    slurm: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="An option of sbatch, as in gres=gpu:1. Repeatable."),
    ] = None,
    *,
    loading: dict[str, Any],
    scoring: dict[str, Any],
) -> None:
    """Compare models, decoders and their settings, with intervals, tests and a report."""
    from jaxgen.ablation import api as ablation
    from jaxgen.ablation.grid import read_grid
    from jaxgen.reports.table import show
    from jaxgen.settings import parse_overrides

    settings = read_grid(grid, decoder or (), sweeps or ())
    result = ablation.ablate(
        tuple(runs) if runs and len(runs) > 1 else runs[0] if runs else None,
        source,
        ref,
        out=out,
        grid=settings,
        metrics=metric or (),
        oracle=oracle,
        diversity=diversity,
        by_length=by_length,
        length_edges=length_edges,
        baseline=baseline,
        valid_source=valid_source,
        valid_ref=valid_ref or None,
        test=test,
        resamples=resamples,
        latex_columns=latex_columns,
        seed=seed,
        loading=loading,
        source_column=source_column,
        executor=executor,
        slurm=parse_overrides(slurm or ()),
        **scoring,
    )
    show(result.text)
