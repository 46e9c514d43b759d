"""`jaxgen ablate`: decode under every setting of a grid, measure, compare and report."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxgen.ablation.comparison import Ablation, Decodings, compare_settings
from jaxgen.ablation.examples import Examples, Reference, Source
from jaxgen.ablation.folder import AblationFolder
from jaxgen.ablation.grid import Grid, expand, find_setting, read_grid
from jaxgen.ablation.report import write_report
from jaxgen.ablation.searches import Corpus, Decoded, SearchRequest, run_searches
from jaxgen.console import log
from jaxgen.decoding import Ensemble
from jaxgen.errors import InputError, argument
from jaxgen.generation.constraining import check_line_counts
from jaxgen.generation.generator import Generator
from jaxgen.generation.loading import load
from jaxgen.metrics import MetricLike, default_metrics, get_all
from jaxgen.metrics.files import Lists
from jaxgen.metrics.segments import like_references
from jaxgen.metrics.significance import DEFAULT_TEST, Test, check_resampling, default_resamples
from jaxgen.reports.table import printable
from jaxgen.runs.digest import digest, named_files, package_code

MAX_OUTPUTS = 5_000_000
# Read once, as the code itself is.
_DECODING_CODE = package_code(
    "ablation/searches.py", "constraints", "data", "decoding", "generation", "metrics", "models"
)


def ablate(
    run: str | Path | Generator,
    source: Source,
    ref: Reference,
    *,
    out: str | Path,
    grid: Grid | str | Path | None = None,
    metrics: MetricLike | Sequence[MetricLike] = (),
    baseline: str | None = None,
    valid_source: Source | None = None,
    valid_ref: Reference | None = None,
    test: Test = DEFAULT_TEST,
    resamples: int | None = None,
    title: str = "",
    seed: int = 0,
    source_column: str | None = None,
    ref_columns: Sequence[str] = (),
    group_by: str | None = None,
    ref_lists: Lists | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    **options: Any,
) -> Ablation:
    """Writes `results.csv`, `results.tex`, `report.html` and each setting's outputs into `out`.

    Args:
        run: What `jaxgen.load` takes, or what it gave.
        source, ref: Files, or lists that have an entry for each line.
        grid: Such as `{"width": [1, 5], "alpha": [0, 1]}`, or a YAML file that holds one.
            Its settings are laid over the model's own.
        metrics: The first one decides which setting is best. By default those of `evaluate`.
        baseline: The setting to test against, such as `"width=5 alpha=1"`. By default the first.
        valid_source, valid_ref: Choose the best setting on these.
        resamples: By default 1,000, or more if the correction for many comparisons needs them.
        title: What the report calls the model.
        seed: Of the random decoders and of the resamples.
        source_column, ref_columns: By name or number, for files that are tables.
        options: The fields of `jaxgen.metrics.Options`.
    """
    folder = AblationFolder(out)
    grid = read_grid(grid) if isinstance(grid, str | Path) else grid or {}
    generator = (run if isinstance(run, Generator) else load(run)).keeping_encodings()
    settings = expand(grid, generator.defaults.get("decoder", "beam"))
    baseline_index = 0 if baseline is None else find_setting(settings, baseline)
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

    requests = [
        SearchRequest(s.label, s.decoder(generator), s.seed(seed), named_files(s.given))
        for s in settings
    ]
    # All that can be refused is refused here, before the first search.
    encoded = [_encode(generator, examples, requests) for examples in sets]
    scorers = [
        [metric.against(examples.references, examples.sources) for metric in chosen[:count]]
        for examples, count in zip(sets, (len(chosen), 1), strict=False)
    ]

    platform = jax.__version__, jax.devices()[0].device_kind
    common = digest([generator.decisive, _DECODING_CODE, *platform])
    members = len(generator.model.models) if isinstance(generator.model, Ensemble) else None
    with folder.claimed():
        decodings = [
            Decodings(
                examples,
                np.array([not generator.is_blank(ids) for ids in corpus.ids]),
                own_scorers,
                [
                    dataclasses.replace(each, text=like_references(each.text, examples.references))
                    for each in _decode(generator, corpus, requests, folder, common)
                ],
            )
            for examples, corpus, own_scorers in zip(sets, encoded, scorers, strict=True)
        ]
        ablation = compare_settings(
            settings,
            [request.decoder for request in requests],
            *decodings,
            baseline=baseline_index,
            ensemble=members,
            test=test,
            resamples=resamples,
            seed=seed,
        )
        folder.write_results(ablation.table, ablation.outputs)
        title = title or ("" if isinstance(run, Generator) else str(run))
        title = f"Ensemble of {title or f'{members} models'}" if members else title
        write_report(ablation, folder.report, title, generator.defaults)
    if truncated := sum(each.status.count("truncated") for each in ablation.test.decoded):
        log.warning("%d outputs were truncated at the length limit. Raise max_length.", truncated)
    how = "Chosen on the validation set" if ablation.validation else "Best on the test set"
    log.info("%s: %s. See %s", how, printable(settings[ablation.best].label), folder.report)
    return ablation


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
