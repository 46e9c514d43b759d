"""What is measured for each setting of an ablation, as a table."""

import functools
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxgen.ablation.examples import Examples
from jaxgen.ablation.grid import Setting
from jaxgen.ablation.searches import Decoded
from jaxgen.metrics import Metric
from jaxgen.metrics.words import words
from jaxgen.reports.table import Column, Row, details, metric_title

SIGNIFICANT = 0.05

SEEDS = Column("seeds", "seeds", "d", "Training seeds times sampling seeds, which means are over.")
BEHAVIOUR = details(
    Column("length_ratio", "length", ".3f", "Words in the outputs over words in the references."),
    Column("mean_log_prob", "log-prob", ".3f", "The model's mean log-probability of an output."),
    Column("empty", "empty", ".1%", "Outputs with no text."),
    Column("truncated", "truncated", ".1%", "Outputs cut off by the length limit."),
    Column("changed", "changed", ".1%", "Outputs that differ from the baseline's."),
)
COST = details(
    Column("model_calls", "calls", ",.1f", "Prefixes that the model extended, for a mean line."),
    Column(
        "seconds",
        "seconds",
        ".2f",
        "The whole search, without compiling. Beams that differ only in alpha share one.",
    ),
)


def _all_keys(settings: Sequence[Setting]) -> list[str]:
    """Those of the models come first."""
    keys = [key for each in settings for key in each.model]
    return list(dict.fromkeys([*keys, *(key for each in settings for key in each.values)]))


def swept_keys(settings: Sequence[Setting]) -> list[str]:
    """The keys in which the settings differ."""
    values = [setting.values for setting in settings]
    return [key for key in _all_keys(settings) if len({each.get(key) for each in values}) > 1]


def naming(settings: Sequence[Setting]) -> tuple[list[Row], list[Column]]:
    """The cells that say what each setting is, and the columns that tell them apart."""
    blank = dict.fromkeys(_all_keys(settings))
    columns = [Column(key, key) for key in swept_keys(settings) or ["decoder"]]
    return [blank | each.values for each in settings], columns


def metric_columns(metric: Metric, significant: float) -> list[Column]:
    better = "" if metric.higher_is_better else " Lower is better."
    score = f"The corpus score, with its 95% bootstrap interval.{better}"
    test = "A paired test against the baseline, corrected for all the comparisons (Holm)."
    return [
        Column(metric.name, metric_title(metric.name), f".{metric.decimals}f", score),
        Column(f"{metric.name}_p_holm", "p", ".3f", test, significant),
    ]


def behaviour_rows(
    decoded: Sequence[Decoded],
    examples: Examples,
    baselines: Sequence[int],
    real: Bool[np.ndarray, " lines"],
) -> list[Row]:
    """Means are over the `real` lines, because a blank source is never searched."""
    count_words = functools.cache(lambda text: len(words(text)))
    reference_words = sum(
        statistics.fmean([count_words(text) for text in texts if text.strip()] or [0])
        for texts in examples.references
    )

    def row(own: Decoded, baseline: int) -> Row:
        found = [log_prob for log_prob in own.log_prob if np.isfinite(log_prob)]
        pairs = zip(own.text, decoded[baseline].text, strict=True)
        output_words = sum(map(count_words, own.text))
        return {
            "length_ratio": output_words / reference_words if reference_words else None,
            "mean_log_prob": statistics.fmean(found) if found else None,
            "empty": mean([not text.strip() for text in own.text], real),
            "truncated": mean([status == "truncated" for status in own.status], real),
            "changed": mean([text != other for text, other in pairs], real),
            "model_calls": None if None in own.model_calls else mean(own.model_calls, real),
            "seconds": own.seconds,
            "shared_by": own.shared_by,
        }

    return list(map(row, decoded, baselines))


def mean(values: Any, real: Bool[np.ndarray, " lines"]) -> float:
    return float(np.mean(values, where=real))
