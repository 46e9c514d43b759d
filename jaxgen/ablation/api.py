"""`jaxgen ablate`: decode under every setting of a grid, measure, compare and report."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool

from jaxgen.ablation.comparison import Ablation, Decodings, compare_settings, possible_columns
from jaxgen.ablation.examples import Examples, Reference, Source
from jaxgen.ablation.folder import AblationFolder
from jaxgen.ablation.grid import Grid, Setting, check_count, expand, find_setting, read_grid
from jaxgen.ablation.groups import Group, group_seeds
from jaxgen.ablation.report import write_report
from jaxgen.ablation.runs import Candidate, find_candidates
from jaxgen.ablation.scores import Comparison
from jaxgen.ablation.search_errors import error_shares
from jaxgen.ablation.searches import Corpus, Decoded, SearchRequest, run_searches
from jaxgen.console import log
from jaxgen.decoding import Ensemble
from jaxgen.errors import InputError, argument
from jaxgen.generation.constraining import check_line_counts
from jaxgen.generation.generator import Generator
from jaxgen.generation.loading import Run
from jaxgen.metrics import MetricLike, Scorer, default_metrics, get_all
from jaxgen.metrics.files import Lists
from jaxgen.metrics.lengths import Edges, length_groups
from jaxgen.metrics.registry import extra_metrics
from jaxgen.metrics.significance import DEFAULT_TEST, Test, check_resampling, default_resamples
from jaxgen.reports.table import Row, column_keys, printable
from jaxgen.runs.digest import digest, named_files, package_code
from jaxgen.runs.results_folder import write_text

MAX_OUTPUTS = 5_000_000
# Read once, as the code itself is.
_DECODING_CODE = package_code(
    "ablation/searches.py", "constraints", "data", "decoding", "generation", "metrics", "models"
)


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
        options: The fields of `jaxgen.metrics.Options`.
    """
    folder = AblationFolder(out)
    grid = read_grid(grid) if isinstance(grid, str | Path) else grid or {}
    if source is None or ref is None:
        raise InputError("Give the test set: source and ref, each as a list or a file.")
    candidates, loading = find_candidates(run, grid), loading or {}
    generator = candidates[0].load(loading)
    decoders = expand(grid, generator.defaults.get("decoder", "beam"))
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

    def prepare(index: int, generator: Generator) -> _Job:
        own = settings[index * len(decoders) :][: len(decoders)]
        return _Job(candidates[index], generator, own, sets, seed)

    # All that can be refused of the first model is refused here, before anything is written.
    job = prepare(0, generator)
    with folder.claimed():
        done = [job.decode(folder, scorers[0])]
        del job, generator  # One model is in memory at a time.
        for index, candidate in enumerate(candidates[1:], 1):
            log.info("Model %d of %d: %s", index + 1, len(candidates), printable(candidate.path))
            done.append(prepare(index, candidate.load(loading)).decode(folder, scorers[0]))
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
        folder.write_results(
            ablation.outputs,
            results=ablation.table,
            summary=ablation.summary,
            by_length=ablation.by_length,
        )
        write_report(ablation, folder, *_heading(title, candidates, done))
        # Last, so that a column that stayed empty costs nothing else.
        write_text(folder.path / "results.tex", ablation.summary.latex(latex_columns))
    if truncated := sum(each.status.count("truncated") for each in ablation.test.decoded):
        log.warning("%d outputs were truncated at the length limit. Raise max_length.", truncated)
    how = "Chosen on the validation set" if ablation.validation else "Best on the test set"
    best = groups[ablation.summary.best or 0]
    log.info("%s: %s. See %s", how, printable(best.label), folder.report)
    return ablation


class _Done(NamedTuple):
    """What is kept of a model. `real` and `decoded` have an entry for each set of examples."""

    real: list[Bool[np.ndarray, " lines"]]
    decoded: list[list[Decoded]]
    facts: list[Row]
    defaults: Mapping[str, Any]


class _Job:
    """One model's searches, checked and ready to run."""

    def __init__(
        self,
        candidate: Candidate,
        generator: Generator,
        settings: Sequence[Setting],
        sets: Sequence[Examples],
        seed: int,
    ) -> None:
        self._generator, self._sets = generator, sets
        self._requests = [
            SearchRequest(s.label, s.decoder(generator), s.seed(seed), named_files(s.given))
            for s in settings
        ]
        self._corpora = [_encode(generator, examples, self._requests) for examples in sets]
        self._facts: Row = {"run": "run" in candidate.values and candidate.path}
        if isinstance(generator.model, Ensemble):
            self._facts["ensemble"] = len(generator.model.models)

    def decode(self, folder: AblationFolder, scorers: Sequence[Scorer]) -> _Done:
        """Search errors are counted here, since only a model's own exact search can judge it."""
        generator, requests = self._generator, self._requests
        platform = jax.__version__, jax.devices()[0].device_kind
        common = digest([generator.decisive, _DECODING_CODE, *platform])
        real = [np.array([not generator.is_blank(x) for x in each.ids]) for each in self._corpora]
        with_lists = any(scorer.metric.reads_lists for scorer in scorers)
        decoded = [
            [
                each.as_scored(examples.references, with_lists)
                for each in _decode(generator, corpus, requests, folder, common)
            ]
            for examples, corpus in zip(self._sets, self._corpora, strict=True)
        ]
        decoders, references = [each.decoder for each in requests], self._sets[0].references
        errors = error_shares(decoders, decoded[0], references, scorers[0], real[0])
        return _Done(real, decoded, [self._facts | each for each in errors], generator.defaults)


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
    title: str, candidates: Sequence[Candidate], done: Sequence[_Done]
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


def _encode(generator: Generator, examples: Examples, requests: Sequence[SearchRequest]) -> Corpus:
    for request in requests:
        check_line_counts(request.decoder, examples.name, len(examples.sources))
    intake = generator.intake(examples.name)
    ids = intake(examples.sources)
    intake.report()
    return Corpus(examples.name, examples.sources, ids)


def _decode(
    generator: Generator,
    corpus: Corpus,
    requests: Sequence[SearchRequest],
    folder: AblationFolder,
    common: str,
) -> list[Decoded]:
    """Each request's outputs: from the folder, or else decoded and saved there at once."""
    common = digest([common, corpus.texts, corpus.ids])
    keys = [digest([common, each.decoder, each.seed, each.inputs]) for each in requests]
    found = folder.load(keys)
    if count := sum(key in found for key in keys):
        log.info("%d of %d settings were already decoded on %s.", count, len(keys), corpus.name)
    missing = {key: each for key, each in zip(keys, requests, strict=True) if key not in found}
    for served in run_searches(generator, corpus, missing):
        folder.save(served)
        found |= served
    return [found[key] for key in keys]
