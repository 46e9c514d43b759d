"""What a reranker weighs: for each hypothesis, a number from a model, a function or the file."""

import inspect
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from jaxgen import metrics, user_code
from jaxgen.data.nbest import Row
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation.generator import Generator
from jaxgen.generation.loading import load
from jaxgen.generation.mbr_utilities import TextUtility
from jaxgen.generation.rescoring import score_rows
from jaxgen.metrics.base import numbers
from jaxgen.metrics.registry import is_built_in, split_name
from jaxgen.metrics.segments import Missing

OF_THE_FILE = ("log_prob", "score", "length")
ROLES = ("reverse", "lm")


class NBestRows(NamedTuple):
    """The real rows of each line, the lines' sources, and what messages call the two."""

    lists: list[list[Row]]
    sources: list[str]
    names: tuple[str, str]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.lists for row in rows]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(self.sources[row["line"] - 1], row["text"]) for row in self.rows]


class Feature(NamedTuple):
    name: str
    values: Callable[[NBestRows], ArrayLike]
    weight: float = 1.0
    reads_source: bool = True


def make_feature(given: Any, loading: dict[str, Any], options: dict[str, Any]) -> Feature:
    """`loading` holds the arguments of `load` and `reverse_template`; `options`, a metric's."""
    if isinstance(given, tuple):
        role, run = given
        if role not in ROLES:
            raise unknown_name("role", role, ROLES)
        return _of_model(f"{role}:{_label(run)}", role, run, loading)
    if isinstance(given, Path | Generator):
        return _of_model(_label(given), "", given, loading)
    if not isinstance(given, str):
        return _of_metric(metrics.get(given, **options))
    role, _, run = given.partition(":")
    if given in OF_THE_FILE:
        return Feature(
            given,
            lambda found: [_field(row, given, found) for row in found.rows],
            reads_source=False,
        )
    if role in ROLES and run:
        return _of_model(given, role, run, loading)
    if given.lower() in map(str.lower, metrics.NAMES) or _names_a_metric(given):
        return _of_metric(metrics.get(given, **options))._replace(name=given)
    if ":" not in given and "/" not in given and not Path(given).is_dir():
        raise unknown_name(
            "run or feature", given, [*OF_THE_FILE, "RUN", "reverse:RUN", "lm:RUN", "FILE.py:NAME"]
        )
    return _of_model(given, "", given, loading)


def _label(run: Any) -> str:
    return "model" if isinstance(run, Generator) else str(run)


def _names_a_metric(text: str) -> bool:
    """`FILE.py:NAME` may also be a generator, or a function of no arguments that gives one."""
    if not user_code.is_user_name(name := split_name(text)[0]):
        return False
    part = user_code.resolve(name)
    if inspect.isfunction(part):
        return any(p.default is p.empty for p in inspect.signature(part).parameters.values())
    return not isinstance(part, Generator)


def _field(row: Row, key: str, found: NBestRows) -> float:
    if key == "length":
        tokens = row.get("tokens")
        return len(tokens if isinstance(tokens, list) else row["text"].split())
    if not has_number(row, key):
        raise InputError(
            f"{found.names[1]}: the hypothesis with line {row['line']} and rank {row['rank']} has "
            f"no number as its {key}."
        )
    return row[key]


def has_number(row: Row, key: str) -> bool:
    return type(row.get(key)) in (int, float) and math.isfinite(row[key])


def _of_model(name: str, role: str, run: Any, loading: dict[str, Any]) -> Feature:
    options = dict(loading)
    reverse_template = options.pop("reverse_template", None)
    if role == "reverse":
        languages = options.get("target_language"), options.get("source_language")
        options |= {"source_language": languages[0], "target_language": languages[1]}
        options["template"] = reverse_template
    elif role == "lm":
        options.update(template=None, chat=False, source_language=None, target_language=None)
    generator = load(run, **options)

    def values(found: NBestRows) -> Sequence[float]:
        if role == "reverse":
            pairs = [(text, source) for source, text in found.pairs]
            return list(generator.stream_scores(pairs, found.names[::-1]))
        sources = [""] * len(found.sources) if role == "lm" else found.sources
        return score_rows(generator, sources, found.rows, found.names)

    return Feature(name, values, reads_source=role != "lm")


def _of_metric(metric: metrics.Metric) -> Feature:
    """With no references, a built-in metric measures agreement with the line's hypotheses."""

    def agreement(found: NBestRows) -> list[float]:
        utility, lines = TextUtility(metric), zip(found.lists, found.sources, strict=True)
        texts = (([row["text"] for row in rows], source) for rows, source in lines if rows)
        return [value for line in texts for value in utility.expected(*line)]

    def own(found: NBestRows) -> ArrayLike:
        sources, texts = map(list, zip(*found.pairs, strict=True))
        absent = Missing(f"{metric.name} reads the references, but reranking has none to give it.")
        given = metric.statistics(texts, [absent] * len(texts), sources)  # type: ignore[list-item]
        rows = numbers(given, metric, (len(texts),), rows=True)
        return rows if rows.ndim == 1 else metric.segment_scores(rows)

    if is_built_in(metric) and not metric.identity:
        return Feature(metric.name, agreement, reads_source=False)
    return Feature(metric.name, own, float(metric.direction))
