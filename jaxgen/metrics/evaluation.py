"""Several systems under several metrics: what `jaxgen evaluate` computes."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.lines import check_one_stdin, check_same_length, file_name
from jaxgen.data.texts import items, one_or_many
from jaxgen.errors import InputError
from jaxgen.metrics.base import References, clean_hypotheses, clean_references
from jaxgen.metrics.files import Lists, read_outputs, read_references
from jaxgen.metrics.registry import get, get_all
from jaxgen.metrics.significance import Test, check_resampling, compare

DEFAULT_METRICS = ("bleu", "chrf")
_FEW_SEGMENTS = 50

Results = list[dict[str, dict[str, Any]]]
"""For each system and metric name: `score`, `low`, `high`, `signature` and the metric's details.
From the second system on, also `p_value` and `p_holm` against the first."""


def evaluate(
    systems: Iterable[Iterable[str]],
    references: References,
    metrics: Sequence[str] = DEFAULT_METRICS,
    *,
    test: Test = "bootstrap",
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Results:
    """Score each system's outputs. `options` are the fields of `jaxgen.metrics.Options`."""
    check_resampling(test, resamples, seed)
    outputs = [
        clean_hypotheses(texts, f"systems[{place}]")
        for place, texts in enumerate(items(systems, "systems"))
    ]
    if not outputs:
        raise InputError("There is nothing to score. Give at least one system's outputs.")
    references = clean_references(references)
    results: Results = [{} for _ in outputs]
    for metric in get_all(metrics, **options):
        scorer = metric.against(references)
        statistics = list(map(scorer.statistics, outputs))
        estimates = compare(metric, statistics, test=test, resamples=resamples, seed=seed)
        for result, rows, estimate in zip(results, statistics, estimates, strict=True):
            known = {k: v for k, v in dataclasses.asdict(estimate).items() if v is not None}
            details = metric.details(rows.sum(0))
            result[metric.name] = known | {"signature": scorer.signature} | details
    if len(references) < _FEW_SEGMENTS and len(outputs) > 1 and test == "bootstrap":
        log.warning(
            f"With under {_FEW_SEGMENTS} segments, the bootstrap's p-values are too small. "
            "--test randomization holds at any size."
        )
    return results


def evaluate_files(
    hypotheses: Sequence[str | Path],
    references: Sequence[str | Path],
    metrics: Sequence[str] = DEFAULT_METRICS,
    *,
    hyp_column: str | None = None,
    ref_columns: Sequence[str] = (),
    group_by: str | None = None,
    ref_lists: Lists | None = None,
    encoding: str = "utf-8-sig",
    **settings: Any,
) -> Results:
    """`evaluate` on files, which `jaxgen.metrics.files` reads. `settings` go to `evaluate`."""
    hypotheses, references = one_or_many(hypotheses), one_or_many(references)
    check_one_stdin([*hypotheses, *references])
    segments = read_references(
        references, columns=ref_columns, group_by=group_by, lists=ref_lists, encoding=encoding
    )
    systems = [read_outputs(path, column=hyp_column, encoding=encoding) for path in hypotheses]
    for path, outputs in zip(hypotheses, systems, strict=True):
        check_same_length(
            (file_name(path), len(outputs)), (file_name(references[0]), len(segments))
        )
    if not segments:
        raise InputError(f"{file_name(references[0])} is empty. There is nothing to score.")
    if blank := sum(not "".join(texts).strip() for texts in segments):
        log.warning(f"Segments with no reference, scored against an empty one: {blank:,}.")
    return evaluate(systems, segments, metrics, **settings)


def format_results(results: Results, names: Sequence[str]) -> str:
    """A table for each metric, with a row for each system."""
    return "\n\n".join(
        _table(metric, [result[metric] for result in results], names) for metric in results[0]
    )


def _table(name: str, entries: list[dict[str, Any]], systems: Sequence[str]) -> str:
    metric = get(name)
    number = f"{{:.{metric.decimals}f}}".format
    columns = {
        "score": [number(entry["score"]) for entry in entries],
        "95% interval": [f"{number(entry['low'])} to {number(entry['high'])}" for entry in entries],
    }
    for heading, key in [("p", "p_value"), ("Holm p", "p_holm")][: len(entries) - 1]:
        columns[heading] = ["baseline", *(f"{entry[key]:.3g}" for entry in entries[1:])]
    if name == "classroom-bleu":
        columns["precisions"] = [
            " ".join(map("{}/{}".format, entry["matches"], entry["ngrams"])) for entry in entries
        ]
        columns["penalty"] = [f"{entry['brevity_penalty']:.3f}" for entry in entries]
    aligned = [
        [cell.rjust(max(map(len, [heading, *cells]))) for cell in [heading, *cells]]
        for heading, cells in columns.items()
    ]
    aligned.append(["system", *(text if text.isprintable() else repr(text) for text in systems)])
    direction = "" if metric.higher_is_better else ", lower is better"
    rows = ["  " + "  ".join(cells) for cells in zip(*aligned, strict=True)]
    return "\n".join([f"{name}{direction}: {entries[0]['signature']}", *rows])
