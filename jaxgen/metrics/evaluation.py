"""Several systems under several metrics: what `jaxgen evaluate` computes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.lines import check_one_stdin, check_same_length, file_name
from jaxgen.data.texts import items, one_or_many
from jaxgen.errors import InputError
from jaxgen.metrics.files import Lists, read_outputs, read_references, read_sources
from jaxgen.metrics.registry import MetricLike, default_metrics, get_all
from jaxgen.metrics.segments import References, clean_hypotheses, clean_references
from jaxgen.metrics.significance import (
    DEFAULT_TEST,
    Test,
    check_resampling,
    compare,
    default_resamples,
    keeps_its_level,
)

Results = list[dict[str, dict[str, Any]]]
"""For each system and metric name: `score`, `low`, `high`, `signature`, `higher_is_better`,
`decimals`, `resamples` and the metric's details. From the second system on, also `test`,
`p_value` and `p_holm` against the first."""


def evaluate(
    systems: Iterable[Iterable[str]],
    references: References,
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    *,
    sources: Iterable[str] | None = None,
    test: Test = DEFAULT_TEST,
    resamples: int | None = None,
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
    sources = None if sources is None else clean_hypotheses(sources, "sources")
    resamples = resamples or default_resamples(len(outputs))
    if len(outputs) > 1 and not keeps_its_level(test, len(references)):
        log.warning("On so few segments the %s test's p-values are too small.", test)
    results: Results = [{} for _ in outputs]
    for metric in get_all(metrics or default_metrics(references, **options), **options):
        scorer = metric.against(references, sources)
        statistics = list(map(scorer.statistics, outputs))
        estimates = compare(metric, statistics, test=test, resamples=resamples, seed=seed)
        shared = {
            "signature": scorer.signature,
            "higher_is_better": metric.higher_is_better,
            "decimals": metric.decimals,
            "resamples": resamples,
        }
        for result, rows, estimate in zip(results, statistics, estimates, strict=True):
            known = {k: v for k, v in vars(estimate).items() if v is not None}
            tested = {"test": test} if "p_value" in known else {}
            result[metric.name] = known | tested | shared | metric.details(rows.sum(0))
    return results


def evaluate_files(
    hypotheses: Sequence[str | Path],
    references: Sequence[str | Path],
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    *,
    source: str | Path | None = None,
    source_column: str | None = None,
    hyp_column: str | None = None,
    ref_columns: Sequence[str] = (),
    group_by: str | None = None,
    ref_lists: Lists | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    **settings: Any,
) -> Results:
    """`evaluate` on files, which `jaxgen.metrics.files` reads. `settings` go to `evaluate`."""
    hypotheses, references = one_or_many(hypotheses), one_or_many(references)
    check_one_stdin([*hypotheses, *references, source or ""])
    reading: Any = {"header": header, "encoding": encoding}
    segments = read_references(
        references, columns=ref_columns, group_by=group_by, lists=ref_lists, **reading
    )
    systems = [read_outputs(path, column=hyp_column, **reading) for path in hypotheses]
    for path, outputs in zip(hypotheses, systems, strict=True):
        check_same_length(
            (file_name(path), len(outputs)), (file_name(references[0]), len(segments))
        )
    if source is not None:
        settings["sources"] = sources = read_sources(
            source, column=source_column, group_by=group_by, header=header, encoding=encoding
        )
        check_same_length(
            (file_name(source), len(sources)), (file_name(references[0]), len(segments))
        )
    if not segments:
        raise InputError(f"{file_name(references[0])} is empty. There is nothing to score.")
    if blank := sum(not "".join(texts).strip() for texts in segments):
        log.warning(f"Segments with no reference, scored against an empty one: {blank:,}.")
    return evaluate(systems, segments, metrics, **settings)


def format_results(results: Results, names: Sequence[str]) -> str:
    """A table for each metric, with a row for each system."""
    parts = [_table(metric, [result[metric] for result in results], names) for metric in results[0]]
    if "test" in (last := next(iter(results[-1].values()))):
        parts.append(f"p: two-sided paired {last['test']} test, {last['resamples']:,} resamples.")
    return "\n\n".join(parts)


def _table(name: str, entries: list[dict[str, Any]], systems: Sequence[str]) -> str:
    last = entries[-1]
    number = f"{{:.{last['decimals']}f}}".format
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
    direction = "" if last["higher_is_better"] else ", lower is better"
    rows = ["  " + "  ".join(cells) for cells in zip(*aligned, strict=True)]
    return "\n".join([f"{name}{direction}: {last['signature']}", *rows])
