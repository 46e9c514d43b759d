"""Metrics by name. Each is imported when asked for, so nobody waits for another's libraries."""

import dataclasses
import pkgutil
from collections.abc import Iterable
from typing import Any

from jaxgen.data.texts import one_or_many
from jaxgen.errors import unknown_name
from jaxgen.metrics.base import Metric, Options, References

_CLASSES = {
    "bleu": "bleu:Bleu",
    "chrf": "chrf:Chrf",
    "ter": "error_rates:TranslationEditRate",
    "wer": "error_rates:WordErrorRate",
    "ser": "error_rates:SequenceErrorRate",
    "classroom-bleu": "bleu:ClassroomBleu",
    "rouge1": "rouge:Rouge",
    "rouge2": "rouge:Rouge",
    "rougeL": "rouge:Rouge",
    "rougeLsum": "rouge:Rouge",
    "bertscore": "bertscore:BertScore",
}
NAMES = tuple(_CLASSES)


def get(name: str, **options: Any) -> Metric:
    """The metric of that name, in any letter case. `options` are the fields of `Options`."""
    spelling = next((known for known in NAMES if known.lower() == name.lower()), None)
    if spelling is None:
        raise unknown_name("metric", name, NAMES)
    fields = [field.name for field in dataclasses.fields(Options)]
    for option in options:
        if option not in fields:
            raise unknown_name("metric option", option, fields)
    metric_class = pkgutil.resolve_name(f"jaxgen.metrics.{_CLASSES[spelling]}")
    return metric_class(spelling, Options(**options))


def get_all(names: str | Iterable[str], **options: Any) -> list[Metric]:
    """The metrics of those names, each once."""
    found = (get(name, **options) for name in one_or_many(names))
    return list({metric.name: metric for metric in found}.values())


def corpus_score(
    name: str, hypotheses: Iterable[str], references: References, **options: Any
) -> float:
    """One system's score. `references[i]` is the list of references of `hypotheses[i]`."""
    return get(name, **options).against(references).corpus_score(hypotheses)
