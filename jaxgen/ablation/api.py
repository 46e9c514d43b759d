"""`jaxgen ablate`: decode under every setting of a grid, measure, compare and report."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np

from jaxgen.ablation.comparison import Ablation, Decodings, compare_settings, possible_columns
from jaxgen.ablation.examples import Examples, Reference, Source
from jaxgen.ablation.folder import AblationFolder
from jaxgen.ablation.grid import Grid, Setting, check_count, expand, find_setting, read_grid
from jaxgen.ablation.groups import Group, group_seeds
from jaxgen.ablation.jobs import Done, Job, ModelGrid
from jaxgen.ablation.report import write_report
from jaxgen.ablation.runs import Candidate, find_candidates
from jaxgen.ablation.scores import Comparison
from jaxgen.console import log
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.generation.decoders import usual_decoder
from jaxgen.generation.loading import Run
from jaxgen.metrics import MetricLike, default_metrics, get_all
from jaxgen.metrics.files import Lists
from jaxgen.metrics.lengths import Edges, length_groups
from jaxgen.metrics.registry import extra_metrics
from jaxgen.metrics.significance import DEFAULT_TEST, Test, check_resampling, default_resamples
from jaxgen.reports.table import column_keys, printable
from jaxgen.runs.results_folder import write_text
from jaxgen.slurm import EXECUTORS, Slurm

MAX_OUTPUTS = 5_000_000


def ablate(
    run: Run | Sequence[Run] | Mapping[str, Run | Sequence[Run]] | None = None,
    source: Source | None = None,
    ref: Reference | None = None,
    *,
    out: str | Path,
    grid: Grid | str | Path | None = None,
    metrics: MetricLike | Sequence[MetricLike] = (),
    oracle: bool = False,
    diversity: bool = False,
    by_length: bool = False,
    length_edges: Edges = None,
    baseline: str | None = None,
    valid_source: Source | None = None,
    valid_ref: Reference | None = None,
    test: Test = DEFAULT_TEST,
    resamples: int | None = None,
    title: str = "",
    latex_columns: Sequence[str] = (),
    seed: int = 0,
    loading: Mapping[str, Any] | None = None,
    source_column: str | Sequence[str] | None = None,
    ref_columns: Sequence[str] = (),
    group_by: str | None = None,
    ref_lists: Lists | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    executor: Literal["local", "slurm"] = "local",
    slurm: Mapping[str, Any] | None = None,
    **options: Any,
) -> Ablation:
    """Writes tables, `figures/`, `report.html` and each setting's outputs into `out`.

    Args:
        run: What `jaxgen.load` takes, or what it gave. A list, a dictionary by name or a sweep's
            folder is compared, as under the grid's key `run`. A tuple is an ensemble.
        source, ref: Files, or lists that have an entry for each line.
        grid: Such as `{"width": [1, 5], "alpha": [0, 1]}`, or a YAML file that holds one.
            Its settings are laid over the model's own.
        metrics: The first one decides which setting is best. By default those of `evaluate`.
        oracle, diversity, by_length, length_edges: As for `evaluate`.
        baseline: The setting to test against, such as `"width=5 alpha=1"`. By default the first.
        valid_source, valid_ref: Choose the best setting on these.
        resamples: By default 1,000, or more if the correction for many comparisons needs them.
        title: What the report calls the model.
        latex_columns: The keys that `results.tex` shows. By default the scores that fit a page.
        seed: Of the random decoders and of the resamples.
        loading: The options of `jaxgen.load`, for every run.
        source_column, ref_columns: By name or number, for files that are tables.
        executor: With `slurm`, each search is a job of an array.
        slurm: Its options, as in a sweep's section of that name.
        options: The fields of `jaxgen.metrics.Options`.
    """
    folder = AblationFolder(out)
    array = _array(executor, slurm or {}, folder)
    grid = read_grid(grid) if isinstance(grid, str | Path) else grid or {}
    if source is None or ref is None:
        raise InputError("Give the test set: source and ref, each as a list or a file.")
    candidates, loading = find_candidates(run, grid), loading or {}
    generator = candidates[0].load(loading)
    decoders = expand(grid, usual_decoder(generator.defaults, grid))
    check_count(len(candidates) * len(decoders))
    settings = [dataclasses.replace(d, model=each.values) for each in candidates for d in decoders]
    groups = group_seeds(settings, candidates)
    baseline_index = 0 if baseline is None else _baseline(baseline, settings, groups, candidates)
    resamples = default_resamples(len(settings)) if resamples is None else resamples
    check_resampling(test, resamples, seed)
    if (valid_source is None) != (valid_ref is None):
        raise InputError(f"Give {argument('valid_source')} and {argument('valid_ref')} together.")

    reading: Any = {"columns": ref_columns, "group_by": group_by, "lists": ref_lists}
    reading |= {"source_column": source_column, "header": header, "encoding": encoding}
    sets = [Examples.read(source, ref, "the test set", **reading)]
    if valid_source is not None and valid_ref is not None:
        name = "the validation set"
        sets.append(Examples.read(valid_source, valid_ref, name, **reading))
    _check_size(len(settings), sum(len(examples.sources) for examples in sets))
    chosen = get_all(metrics or default_metrics(sets[0].references, **options), **options)
    chosen = get_all([*chosen, *extra_metrics(chosen, oracle, diversity, **options)])
    column_keys(latex_columns, possible_columns(settings, chosen))
    is_by_length = by_length or length_edges is not None
    lengths = length_groups(sets[0].sources, length_edges) if is_by_length else {}
    scorers = [
        [metric.against(examples.references, examples.sources) for metric in chosen[:count]]
        for examples, count in zip(sets, (len(chosen), 1), strict=False)
    ]

    def model_grid(index: int) -> ModelGrid:
        own = settings[index * len(decoders) :][: len(decoders)]
        return ModelGrid(candidates[index], loading, own, sets, seed)

    # All that can be refused of the first model is refused here, before anything is written.
    ready = [Job(model_grid(0), generator)]
    del generator

    def jobs() -> Iterator[Job]:
        """Consume it with `map`: a loop's variable would keep two models in memory."""
        for index, candidate in enumerate(candidates):
            if index:
                name = printable(candidate.path)
                log.info("Model %d of %d: %s", index + 1, len(candidates), name)
            yield ready.pop() if ready else Job(model_grid(index))

    with folder.claimed():
        if array:
            _search_on_slurm(array, jobs(), folder)
        done = list(map(methodcaller("decode", folder, scorers[0], bool(array)), jobs()))
        decodings = [
            Decodings(
                examples,
                np.any([each.real[place] for each in done], axis=0),
                scorers[place],
                [decoded for each in done for decoded in each.decoded[place]],
            )
            for place, examples in enumerate(sets)
        ]
        ablation = compare_settings(
            settings,
            Comparison(groups, baseline_index, test, resamples, seed),
            [row for each in done for row in each.facts],
            *decodings,
            lengths=lengths,
        )
        if folder.is_kept_here:
            _write(ablation, folder, _heading(title, candidates, done), latex_columns)
    if truncated := sum(each.status.count("truncated") for each in ablation.test.decoded):
        log.warning("%d outputs were truncated at the length limit. Raise max_length.", truncated)
    how = "Chosen on the validation set" if ablation.validation else "Best on the test set"
    best = groups[ablation.summary.best or 0]
    log.info("%s: %s. See %s", how, printable(best.label), folder.report)
    return ablation


def _array(executor: str, options: Mapping[str, Any], folder: AblationFolder) -> Slurm | None:
    if executor not in EXECUTORS:
        raise unknown_name("executor", executor, EXECUTORS)
    if executor == "local":
        if options:
            raise InputError(f"With {argument('slurm')}, set {argument('executor')} to slurm.")
        return None
    if jax.process_count() > 1:
        raise InputError("Each host would submit the jobs. Start this on one host only.")
    return Slurm(folder.path.absolute(), options)


def _search_on_slurm(array: Slurm, jobs: Iterable[Job], folder: AblationFolder) -> None:
    """Leaves every search in the folder."""
    array.wait_for_earlier()
    works = [work for own in map(methodcaller("for_slurm", folder), jobs) for work in own]
    if works and (logs := [path for work, path in array.run(works) if not work.is_done]):
        raise InputError(
            f"{len(logs)} of {len(works)} jobs ended without their outputs. See {logs[0]}\n"
            "The others are saved. Run the same command to resume."
        )


def _write(ablation: Ablation, folder: AblationFolder, heading: Any, latex: Sequence[str]) -> None:
    tables = {"summary": ablation.summary, "by_length": ablation.by_length}
    folder.write_results(ablation.outputs, results=ablation.table, **tables)
    write_report(ablation, folder, *heading)
    # Last, so that a column that stayed empty costs nothing else.
    write_text(folder.path / "results.tex", ablation.summary.latex(latex))


def _baseline(
    description: str,
    settings: Sequence[Setting],
    groups: Sequence[Group],
    candidates: Sequence[Candidate],
) -> int:
    """It may leave out the seeds, and call a run by its path or by its name in the tables."""
    for each in (each for each in candidates if each.path and "run" in each.values):
        description = f"{description} ".replace(f"run={each.path} ", f"run={each.values['run']} ")
    try:
        return find_setting(settings, description.strip())
    except InputError:
        return groups[find_setting(groups, description.strip())].members[0]


def _heading(
    title: str, candidates: Sequence[Candidate], done: Sequence[Done]
) -> tuple[str, Mapping[str, Any]]:
    """What the report calls the models, and their own settings."""
    names = [each.shared.get("run") or each.path.replace("|", ", ") for each in candidates]
    title = title or ", ".join(dict.fromkeys(names))
    if len(set(names)) > 1:
        return title, {name: d.defaults for name, d in zip(names, done, strict=True) if d.defaults}
    members = done[0].facts[0].get("ensemble")
    return f"Ensemble of {title or f'{members} models'}" if members else title, done[0].defaults


def _check_size(settings: int, lines: int) -> None:
    if settings * lines > MAX_OUTPUTS:
        raise InputError(
            f"{settings:,} settings on {lines:,} lines are over the limit of {MAX_OUTPUTS:,} "
            "outputs. Split the grid, or use fewer lines."
        )
