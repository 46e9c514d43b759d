"""Several systems under several metrics: what `jaxgen evaluate` computes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.lines import check_one_stdin, check_same_length, file_name
from jaxgen.data.sources import Fields
from jaxgen.data.texts import Source, items, one_or_many
from jaxgen.errors import InputError, argument
from jaxgen.metrics.base import Metric, Statistics
from jaxgen.metrics.diversity import Distinct
from jaxgen.metrics.files import Lists, read_lists, read_references, read_sources
from jaxgen.metrics.lengths import Edges, length_groups
from jaxgen.metrics.oracle import Oracle
from jaxgen.metrics.registry import MetricLike, default_metrics, extra_metrics, get_all
from jaxgen.metrics.results import Results, format_results
from jaxgen.metrics.segments import (
    NBest,
    Outputs,
    References,
    clean_lists,
    clean_references,
    clean_sources,
)
from jaxgen.metrics.significance import (
    DEFAULT_TEST,
    Test,
    check_resampling,
    compare,
    default_resamples,
    keeps_its_level,
)

__all__ = ["Results", "evaluate", "evaluate_files", "format_results"]


def evaluate(
    systems: Iterable[Outputs] | Mapping[str, Outputs],
    references: References | None = None,
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    *,
    sources: Iterable[Source] | None = None,
    oracle: bool = False,
    diversity: bool = False,
    by_length: bool = False,
    length_edges: Edges = None,
    test: Test = DEFAULT_TEST,
    resamples: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Results:
    """Score each system's outputs, and test each against the first.

    Args:
        systems: A list of systems, a dictionary of them by name, or what one call of `generate`
            or `stream` gave. For each segment a system has a text, or a list with the best first.
        references: For each segment a text, or a list of them. Diversity needs none.
        oracle: Also score the best output of each list.
        diversity: Add distinct-1, distinct-2, repetition and, for lists, self-BLEU.
        by_length: Also score each quartile of the lengths of the `sources`.
        length_edges: In place of quartiles, the lengths at which groups end.
        options: The fields of `jaxgen.metrics.Options`.
    """
    check_resampling(test, resamples, seed)
    outputs = _by_name(systems)
    first = next(iter(outputs.values()))
    references = None if references is None else clean_references(references)
    texts = None if sources is None else clean_sources(sources)
    chosen = _choose(metrics, references, outputs.values(), oracle, diversity, options)
    groups = {}
    if by_length or length_edges is not None:
        if not texts:
            raise InputError(f"Scores by length need the sources. Give {argument('source')}.")
        groups = length_groups(texts, length_edges)
    resamples = resamples or default_resamples(len(outputs))
    fewest = min(map(len, groups.values() or [first]))
    if len(outputs) > 1 and not keeps_its_level(test, fewest):
        log.warning("On so few segments the %s test's p-values are too small.", test)

    def estimate(metric: Metric, statistics: list[Statistics]) -> list[dict[str, Any]]:
        found = compare(metric, statistics, test=test, resamples=resamples, seed=seed)
        return [{k: v for k, v in vars(each).items() if v is not None} for each in found]

    results = Results([{} for _ in outputs], list(outputs))
    for metric in chosen:
        scorer = metric.against(first if references is None else references, texts)
        statistics = list(map(scorer.statistics, outputs.values()))
        shared = {
            "signature": scorer.signature,
            "higher_is_better": metric.higher_is_better,
            "decimals": metric.decimals,
            "resamples": resamples,
        }
        entries = estimate(metric, statistics)
        for result, entry, rows, lists in zip(
            results, entries, statistics, outputs.values(), strict=True
        ):
            entry |= ({"test": test} if "p_value" in entry else {}) | shared
            entry |= metric.details(rows.sum(0))
            if isinstance(metric, Distinct):
                entry["corpus"] = float(metric.score(scorer.measure([(0, [*chain(*lists)])])[0]))
            result[metric.name] = entry
        for name, segments in groups.items():
            parts = estimate(metric, [rows[segments] for rows in statistics])
            for entry, part in zip(entries, parts, strict=True):
                entry.setdefault("by_length", {})[name] = part | {"segments": len(segments)}
    return results


def _by_name(systems: Any) -> dict[str, NBest]:
    if isinstance(systems, Mapping):
        found = {str(key): clean_lists(each, f"systems[{key!r}]") for key, each in systems.items()}
    else:
        given = list(items(systems, "systems"))
        given = [given] if given and _is_segment(given[0]) else given
        found = {str(n + 1): clean_lists(each, f"systems[{n}]") for n, each in enumerate(given)}
    if not found:
        raise InputError("There is nothing to score. Give at least one system's outputs.")
    return dict(found)


def _is_segment(item: Any) -> bool:
    """A text, or a list of `Output`s or rows, unlike a list of texts, cannot be a whole system."""
    first = item[0] if isinstance(item, list) and item else None
    return isinstance(item, str) or isinstance(first, dict) or is_dataclass(first)


def _choose(
    metrics: Any,
    references: References | None,
    systems: Iterable[NBest],
    oracle: bool,
    diversity: bool,
    options: dict[str, Any],
) -> list[Metric]:
    if not metrics and not (diversity and references is None):
        metrics = default_metrics(references or [], **options)
    chosen = get_all(metrics or (), **options)
    if references is None and (oracle or any(metric.reads_references for metric in chosen)):
        raise InputError(
            "Give references, with --ref or in Python as a list. "
            f"Only {argument('diversity')} needs none."
        )
    if (most := max(map(len, chain(*systems)), default=0)) == 1 and oracle:
        log.warning("Each source has one output, so the oracle has no choice to make.")
    for metric in chosen:
        if isinstance(metric, Oracle) and most < (metric.depth or 0):
            log.warning("%s: no source has more than %d outputs. Raise n_best.", metric.name, most)
    if most > 1 and (plain := [metric.name for metric in chosen if not metric.reads_lists]):
        log.info("%s: of a source's outputs, the first is scored.", ", ".join(plain))
    for metric in extra_metrics(chosen, oracle, diversity, **options):
        if all(map(metric.applies_to, systems)):
            chosen.append(metric)
    return get_all(chosen)


def evaluate_files(
    hypotheses: Sequence[str | Path],
    references: Sequence[str | Path] = (),
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    *,
    source: str | Path | None = None,
    source_column: Fields = None,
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
    segments = None
    if references:
        segments = read_references(
            references, columns=ref_columns, group_by=group_by, lists=ref_lists, **reading
        )
    systems = [read_lists(path, column=hyp_column, **reading) for path in hypotheses]
    names = list(map(file_name, hypotheses))
    counts = list(zip(names, map(len, systems), strict=True))
    if source is not None:
        settings["sources"] = read_sources(
            source, column=source_column, group_by=group_by, **reading
        )
        counts.append((file_name(source), len(settings["sources"])))
    if segments is not None:
        counts.append((file_name(references[0]), len(segments)))
    for count in counts:
        check_same_length(count, counts[-1])
    if counts and not counts[-1][1]:
        raise InputError(f"{counts[-1][0]} is empty. There is nothing to score.")
    if blank := sum(not "".join(texts).strip() for texts in segments or ()):
        log.warning(f"Segments with no reference, scored against an empty one: {blank:,}.")
    return Results(evaluate(systems, segments, metrics, **settings), names)
