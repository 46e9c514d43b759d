"""Metrics by name. Each is imported when asked for, so nobody waits for another's libraries."""

import pkgutil
import re
from collections.abc import Callable, Iterable
from typing import Any

from jaxgen.data.profile import unit_of
from jaxgen.errors import InputError, unknown_name
from jaxgen.metrics.base import Metric
from jaxgen.metrics.options import Options
from jaxgen.metrics.oracle import Oracle
from jaxgen.metrics.segments import Outputs, References, clean_references

MetricLike = str | Metric | Callable[..., Any]
"""A built-in's name, `FILE.py:NAME` or `MODULE:NAME`; or what those name."""

_CLASSES = {
    "bleu": "bleu:Bleu",
    "chrf": "chrf:Chrf",
    "chrf++": "chrf:ChrfPlusPlus",
    "accuracy": "error_rates:Accuracy",
    "ter": "error_rates:TranslationEditRate",
    "wer": "error_rates:WordErrorRate",
    "cer": "error_rates:CharacterErrorRate",
    "ser": "error_rates:SequenceErrorRate",
    "classroom-bleu": "bleu:ClassroomBleu",
    "rouge1": "rouge:Rouge",
    "rouge2": "rouge:Rouge",
    "rougeL": "rouge:Rouge",
    "rougeLsum": "rouge:Rouge",
    "bertscore": "bertscore:BertScore",
}
NAMES = tuple(_CLASSES)
_CLASSES |= {f"distinct-{order}": "diversity:Distinct" for order in (1, 2, 3, 4)}
_CLASSES |= {"self-bleu": "diversity:SelfBleu", "repetition": "diversity:Repetition"}
_CLASSES |= {f"repetition-{order}": "diversity:Repetition" for order in (1, 2, 3, 4)}
DIVERSITY = ("distinct-1", "distinct-2", "self-bleu", "repetition")
_PHONES_OF_A_PHRASE = 25  # Longer outputs are seldom wholly right.


def get(metric: MetricLike, **options: Any) -> Metric:
    """A built-in metric, in any letter case, or the user's own.

    `options` are the fields of `Options`. A metric that `get` gave before is returned as it is.
    """
    if isinstance(metric, Metric) and (metric.identity or is_built_in(metric)):
        return metric
    if isinstance(metric, str) and ":" not in metric:
        if metric.lower().startswith("oracle-"):
            return Oracle(get(metric.partition("-")[2], **options))
        if top := re.fullmatch(r"top-([1-9]\d{0,5})-(.+)", metric, re.IGNORECASE):
            return Oracle(get(top[2], **options), depth=int(top[1]))
        name = next((known for known in _CLASSES if known.lower() == metric.lower()), None)
        if name is None:
            others = "oracle-bleu", "top-5-accuracy", "FILE.py:NAME"
            raise unknown_name("metric", metric, [*_CLASSES, *others])
        return pkgutil.resolve_name(f"jaxgen.metrics.{_CLASSES[name]}")(name, Options.of(options))
    from jaxgen.metrics.user_metrics import user_metric

    definition, fields = split_name(metric) if isinstance(metric, str) else (metric, {})
    return user_metric(definition, fields, Options.of(options))


def get_all(metrics: MetricLike | Iterable[MetricLike], **options: Any) -> list[Metric]:
    """Those metrics, each once."""
    is_one = isinstance(metrics, str) or not isinstance(metrics, Iterable)
    found: dict[str, Metric] = {}
    for each in [metrics] if is_one else metrics:  # type: ignore[union-attr]
        metric = get(each, **options)  # type: ignore[arg-type]
        first = found.setdefault(metric.name, metric)
        if (first.identity, first.options) != (metric.identity, metric.options):
            raise InputError(f"Two different metrics are called {metric.name}. Rename one.")
    return list(found.values())


def extra_metrics(
    chosen: Iterable[Metric], oracle: bool, diversity: bool, **options: Any
) -> list[Metric]:
    """What `--oracle` and `--diversity` add."""
    oracles = [Oracle(metric) for metric in chosen if oracle and not metric.reads_lists]
    return [*oracles, *get_all(DIVERSITY if diversity else (), **options)]


def default_metrics(references: References, **options: Any) -> tuple[str, ...]:
    """BLEU and chrF, unless most references are too short for BLEU, which needs 4-grams.

    Strings of phones are right or wrong too, and `wer` gives the share of wrong phones.

    >>> default_metrics([["A dog runs."]]), default_metrics([["positive"], ["not sure"]])
    (('bleu', 'chrf'), ('accuracy', 'chrf'))
    """
    from jaxgen.metrics import bleu, sacre

    references = [texts for texts in clean_references(references) if texts[0]]
    sample = [texts[0] for texts in references[:: len(references) // 1000 + 1]]
    if unit_of(sample) == "symbol":
        is_long = sum(len(text.split()) for text in sample) > _PHONES_OF_A_PHRASE * len(sample)
        return ("wer", "accuracy") if is_long else ("accuracy", "wer")
    tokenizer = sacre.tokenizer_name(Options.of(options), references, default="13a")
    split = sacre.splitter(tokenizer, False)

    def is_short(text: str) -> bool:
        # 13a splits a date or a formula into many tokens, but it is still right or wrong.
        is_one_word = tokenizer == "13a" and len(text.split()) == 1
        return is_one_word or len(split(text[:1000])) < bleu.ORDER

    short = sum(all(map(is_short, texts)) for texts in references)
    return ("accuracy" if 2 * short > len(references) else "bleu"), "chrf"


def corpus_score(
    name: MetricLike,
    hypotheses: Outputs,
    references: References,
    sources: Iterable[str] | None = None,
    **options: Any,
) -> float:
    """One system's score. `references[i]` is the list of references of `hypotheses[i]`."""
    return get(name, **options).against(references, sources).corpus_score(hypotheses)


def split_name(text: str) -> tuple[str, dict[str, str]]:
    """
    >>> split_name("mine.py:overlap(order=2, skip=a,b)")
    ('mine.py:overlap', {'order': '2', 'skip': 'a,b'})
    """
    if not (match := re.fullmatch(r"(.+:\w+)\((\s*\w+\s*=.*|)\)", text)):
        return text, {}
    _, *parts = map(str.strip, re.split(r"(?:^|,)\s*(\w+)\s*=", match[2]))
    return match[1], dict(zip(parts[::2], parts[1::2], strict=True))


def is_built_in(metric: Metric) -> bool:
    return type(metric).__module__.startswith("jaxgen.metrics.")
