"""N-best lists, put in the order of a weighted sum of features."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float

from jaxgen import metrics
from jaxgen.data.lines import check_one_stdin, check_same_length, file_name
from jaxgen.data.nbest import Row, is_real, read_nbest
from jaxgen.data.output import open_output
from jaxgen.data.texts import check_sources, check_text, items
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.generation.features import ROLES, Feature, NBestRows, has_number, make_feature
from jaxgen.generation.outputs import Output
from jaxgen.metrics.files import read_references, read_sources
from jaxgen.metrics.mert import Candidates
from jaxgen.metrics.segments import as_line, clean_references

NBestInput = str | Path | Iterable[Sequence[Output | Row | str]]
"""A file, or each line's hypotheses, best first."""
Texts = str | Path | Iterable[str | Sequence[str]]

_READING = "source_column", "ref_columns", "group_by", "ref_lists", "header", "encoding"
_LOADING = (
    "template", "reverse_template", "chat", "source_language", "target_language", "checkpoint",
    "precision", "shard", "max_tokens", "truncate", "trust_code",
)  # fmt: skip


@dataclass(frozen=True)
class Reranked:
    """`validation` names the `metric`, and has its scores: `before`, `after` and `oracle`."""

    nbest: list[list[Row]] = field(repr=False)
    weights: dict[str, float]
    validation: dict[str, Any] | None = None

    @property
    def texts(self) -> list[str]:
        """The best output for each line."""
        return [rows[0]["text"] for rows in self.nbest]

    def write(self, path: str | Path | None, format: Literal["jsonl", "text"] = "jsonl") -> None:
        """Every hypothesis as `jsonl`, or the best of each line as `text`."""
        every = (json.dumps(row, ensure_ascii=False) for rows in self.nbest for row in rows)
        with open_output(path) as out:
            for line in map(as_line, self.texts) if format == "text" else every:
                print(line, file=out)


def rerank(
    nbest: NBestInput,
    source: Texts | None,
    features: Any,
    *,
    weights: Mapping[str, float] | None = None,
    valid_nbest: NBestInput | None = None,
    valid_source: Texts | None = None,
    valid_ref: Any = None,
    metric: metrics.MetricLike | None = None,
    seed: int = 0,
    **options: Any,
) -> Reranked:
    """Order each line's hypotheses by a weighted sum of features. Ties keep their order.

    Args:
        nbest: The `jsonl` of `generate`, or what `Generator.stream` gives.
        source: May be None if no feature reads it.
        features: One, a list, or a dictionary by name. Each is a run or a generator;
            `"reverse:RUN"`, `"lm:RUN"` or a pair such as `("reverse", generator)`; `"log_prob"`,
            `"score"` or `"length"`; a built-in metric; or a function as for a metric of your own.
        weights: By a feature's name. The others are 1, or -1 where lower is better.
        valid_nbest, valid_source, valid_ref: Fit the weights to these, for the best `metric`.
            The decoder's own `score` then joins the features.
        options: Those of `load`, `reverse_template`, and how `evaluate_files` reads and scores.
    """
    valid = {"valid_nbest": valid_nbest, "valid_source": valid_source, "valid_ref": valid_ref}
    absent = [argument(key) for key, value in valid.items() if value is None]
    if absent and (len(absent) < len(valid) or metric):
        raise InputError(f"To fit the weights, give {' and '.join(absent)} too.")
    if weights and not absent:
        raise InputError(f"Give {argument('weights')} or a validation set to fit them, not both.")
    check_one_stdin(
        each for each in (nbest, source, *valid.values()) if isinstance(each, str | Path)
    )
    reading, loading = (
        {k: options.pop(k) for k in keys if k in options} for keys in (_READING, _LOADING)
    )
    metrics.Options.of(options)

    lists, test = _read(nbest, source, ("source", "nbest"), reading)
    chosen = _features(features, loading, options)
    if source is None and (readers := [name for name in chosen if chosen[name].reads_source]):
        raise InputError(f"{readers[0]} reads the sources. Give them with {argument('source')}.")
    validation = None
    if absent:
        if "score" in (weights or {}):
            chosen.setdefault("score", make_feature("score", {}, {}))
        weights = _given_weights(chosen, weights or {})
    else:
        _, held_out = _read(valid_nbest, valid_source, ("valid_source", "valid_nbest"), reading)
        references = _references(valid_ref, reading)
        check_same_length(
            (held_out.names[1], len(held_out.lists)), (argument("valid_ref"), len(references))
        )
        if all(has_number(row, "score") for row in test.rows + held_out.rows):
            chosen.setdefault("score", make_feature("score", {}, {}))
        target = metrics.get(metric or metrics.default_metrics(references, **options)[0], **options)
        weights, validation = _fit(chosen, held_out, references, target, seed)

    values, usable = _values(chosen, test)
    sums = np.where(usable, values @ list(weights.values()), -np.inf)
    ordered = [
        _ordered(
            rows, own.tolist(), [dict(zip(chosen, each, strict=True)) for each in table.tolist()]
        )
        for rows, own, table in zip(lists, sums, values, strict=True)
    ]
    return Reranked(ordered, weights, validation)


def _ordered(rows: list[Row], sums: list[float], features: list[dict[str, float]]) -> list[Row]:
    scored: list[Row] = [
        row | ({"score": total, "features": own} if math.isfinite(total) else {"score": None})
        for row, total, own in zip(filter(is_real, rows), sums, features, strict=False)
    ]
    scored.sort(key=lambda row: math.inf if row["score"] is None else -row["score"])
    scored += [row for row in rows if not is_real(row)]
    return [row | {"rank": n, "previous_rank": row["rank"]} for n, row in enumerate(scored, 1)]


def _features(given: Any, loading: dict[str, Any], options: dict[str, Any]) -> dict[str, Feature]:
    if isinstance(given, Mapping):
        return {str(name): make_feature(each, loading, options) for name, each in given.items()}
    found: dict[str, Feature] = {}
    is_one = not isinstance(given, list | tuple) or (given and given[0] in ROLES)
    for each in [given] if is_one else given:
        feature = make_feature(each, loading, options)
        if found.setdefault(feature.name, feature) is not feature:
            raise InputError(
                f"Two features are called {feature.name}. Give each once, or from Python name "
                "them in a dictionary."
            )
    return found


def _given_weights(features: dict[str, Feature], given: Mapping[str, Any]) -> dict[str, float]:
    if not features:
        raise InputError(f"Name something to rank by, with {argument('features')}.")
    weights = {name: feature.weight for name, feature in features.items()}
    for name, value in given.items():
        if name not in weights:
            raise unknown_name("feature to weigh", name, weights)
        try:
            weights[name] = float(value)
        except (TypeError, ValueError):
            weights[name] = math.nan
        if not abs(weights[name]) < 1e100:
            raise InputError(f"The weight of {name} must be a finite number, not {value!r}.")
    return weights


def _fit(
    features: dict[str, Feature],
    found: NBestRows,
    references: list[list[str]],
    metric: metrics.Metric,
    seed: int,
) -> tuple[dict[str, float], dict[str, Any]]:
    if metric.reads_lists:
        raise InputError(f"{metric.name} does not depend on the order. Fit to another metric.")
    if max(map(len, found.lists)) < 2:
        raise InputError(
            f"{found.names[1]} has one hypothesis for each line, so there is nothing to fit. "
            "Generate it with -s n_best=N or -s samples=N."
        )
    scorer = metric.against(references, found.sources)
    texts = scorer.checked([[row["text"] for row in rows] for rows in found.lists])
    pairs = [(line, text) for line, own in enumerate(texts) for text in own]
    statistics = _padded(scorer.measure_once(pairs), list(map(len, texts)))
    values, usable = _values(features, found)
    usable[:, 0] |= ~usable.any(1)
    candidates = Candidates(values, usable, statistics, metric)
    weights = candidates.fit(seed)
    oracle = metrics.Oracle(metric).list_statistics(texts, scorer.measure_once)
    validation = {
        "metric": metric.name,
        "before": scorer.corpus_score(texts),
        "after": candidates.score(weights),
        "oracle": float(metric.score(oracle.sum(0))),
    }
    return dict(zip(features, weights.tolist(), strict=True)), validation


def _values(
    features: dict[str, Feature], found: NBestRows
) -> tuple[Float[np.ndarray, "lines hypotheses features"], Bool[np.ndarray, "lines hypotheses"]]:
    """Also which hypotheses exist, and have a probability above 0 under every model."""
    values = np.column_stack([feature.values(found) for feature in features.values()])
    usable, counts = np.isfinite(values).all(1), list(map(len, found.lists))
    return _padded(np.where(usable[:, None], values, 0.0), counts), _padded(usable, counts)


def _padded(rows: np.ndarray, counts: list[int]) -> np.ndarray:
    padded = np.zeros((len(counts), max(counts), *rows.shape[1:]), rows.dtype)
    padded[np.arange(max(counts)) < np.array(counts)[:, None]] = rows
    return padded


def _read(
    nbest: Any, source: Any, names: tuple[str, str], reading: dict[str, Any]
) -> tuple[list[list[Row]], NBestRows]:
    source_name, name = names
    if isinstance(nbest, str | Path):
        name, lists = file_name(nbest), read_nbest(nbest, reading.get("encoding", "utf-8-sig"))
    else:
        lists = [_rows(each, line, name) for line, each in enumerate(items(nbest, name), 1)]
    if source is None:
        sources = [""] * len(lists)
    elif isinstance(source, str | Path):
        how = {key: reading[key] for key in ("group_by", "header", "encoding") if key in reading}
        source_name = file_name(source)
        sources = read_sources(source, column=reading.get("source_column"), **how)
    else:
        sources = list(check_sources(source, source_name))
    check_same_length((name, len(lists)), (source_name, len(sources)))
    real = [list(filter(is_real, rows)) for rows in lists]
    if not any(real):
        raise InputError(f"{name} holds no hypothesis.")
    return lists, NBestRows(real, sources, (source_name, name))


def _rows(hypotheses: Any, line: int, name: str) -> list[Row]:
    rows = []
    for rank, one in enumerate(items(hypotheses, f"{name}[{line - 1}]"), 1):
        one = one.as_json() if isinstance(one, Output) else one
        row = dict(one) if isinstance(one, Mapping) else {"text": one}
        check_text(row.get("text"), f"{name}[{line - 1}][{rank - 1}]")
        rows.append({"line": line, "rank": rank} | row | {"line": line, "rank": rank})
    return rows or [{"line": line, "rank": 1, "text": "", "status": "empty"}]


def _references(given: Any, reading: dict[str, Any]) -> list[list[str]]:
    """From a file, from a list of `Path`s, or from each line's references."""
    given = [Path(given)] if isinstance(given, str | Path) else list(items(given, "valid_ref"))
    if not all(isinstance(each, Path) for each in given):
        return clean_references(given)
    how = {key.removeprefix("ref_"): reading[key] for key in reading if key != "source_column"}
    return read_references(given, **how)
