"""Intervals and paired tests for any metric, by resampling its per-segment statistics.

A resample is a vector of weights over segments, so a block of resamples is one matrix product.
The weights depend on the seed and the number of segments alone: every system and every metric
meets the same resamples.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int

from jaxgen.errors import InputError, unknown_name
from jaxgen.metrics.base import Metric, Statistics

Test = Literal["bootstrap", "randomization"]
TESTS = ("bootstrap", "randomization")
DEFAULT_TEST: Test = "randomization"
"""It keeps its level at any size. The bootstrap test rejects too often on few segments."""
MAX_RESAMPLES = 1_000_000
_BLOCK_WEIGHTS = 2**20
_ROUNDING = 1e-9
_Stacked = Float[np.ndarray, "systems segments statistic"]


@dataclass(frozen=True)
class Estimate:
    """A corpus score and its 95% interval. The baseline has no p-values."""

    score: float
    low: float
    high: float
    p_value: float | None = None
    p_holm: float | None = None
    """`p_value`, corrected for the number of systems that were compared with the baseline."""


def compare(
    metric: Metric,
    systems: Sequence[Statistics],
    *,
    baseline: int = 0,
    test: Test = DEFAULT_TEST,
    resamples: int | None = None,
    seed: int = 0,
) -> list[Estimate]:
    """Each system's score and interval, and a two-sided paired test against `systems[baseline]`."""
    check_resampling(test, resamples, seed)
    resamples = resamples or default_resamples(len(systems))
    statistics = np.stack(systems)
    scores = metric.score(statistics.sum(1))
    resampled = _bootstrap(metric, statistics, resamples, seed)
    lows, highs = np.percentile(resampled, [2.5, 97.5], axis=1)

    # Both tests draw the differences that chance alone would give.
    observed = (scores - scores[baseline])[:, None]
    if test == "bootstrap":
        by_chance = resampled - resampled[baseline] - observed
    else:
        by_chance = _shuffled_differences(metric, statistics, systems[baseline], resamples, seed)
    as_large = (np.abs(by_chance) >= np.abs(observed) - _ROUNDING).sum(1)
    p_values = np.delete((as_large + 1) / (resamples + 1), baseline).tolist()

    tests: list[tuple[float, ...]] = list(zip(p_values, holm(p_values), strict=True))
    tests.insert(baseline % len(systems), ())
    return [
        Estimate(float(score), float(low), float(high), *p)
        for score, low, high, p in zip(scores, lows, highs, tests, strict=True)
    ]


def compare_over_seeds(
    metric: Metric,
    systems: Sequence[Mapping[Hashable, Sequence[Statistics]]],
    baseline: int = 0,
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> list[Estimate]:
    """Means over seeds, with intervals and tests that count both runs and segments as drawn.

    A system maps each of its trained runs to the statistics of each sampling seed. Two systems
    with the same runs are paired by them. The test is Clark's (1973) min F'. A sampling seed draws
    anew for each segment, so its chance is already in the variance over segments.
    """
    check_resampling(DEFAULT_TEST, resamples, seed)
    by_run, resampled = [], []
    for system in systems:
        runs = {name: np.stack(draws) for name, draws in system.items()}
        segments = len(next(iter(runs.values()))[0])
        by_run.append({name: metric.score(each.sum(1)).mean() for name, each in runs.items()})
        scores = [_bootstrap(metric, each, resamples, seed).mean(0) for each in runs.values()]
        resampled.append(np.mean(scores, axis=0))

    estimates, base = [], list(by_run[baseline].values())
    for index, runs_scores in enumerate(by_run):
        own = list(runs_scores.values())
        mean, chance = float(np.mean(own)), _min_f([own], resampled[index], segments)
        is_paired = runs_scores.keys() == by_run[baseline].keys()
        samples = [own, base]
        if is_paired:
            samples = [[runs_scores[name] - score for name, score in by_run[baseline].items()]]
        gap = _min_f(samples, resampled[index] - resampled[baseline], segments)
        p_value = float(2 * gap.sf(max(abs(mean - np.mean(base)) - _ROUNDING, 0)))
        margin = float(chance.isf(0.025))
        estimates.append(
            Estimate(mean, mean - margin, mean + margin, None if index == baseline else p_value)
        )
    return estimates


def _min_f(
    samples: Sequence[Sequence[float]], resampled: Float[np.ndarray, " resamples"], segments: int
) -> Any:
    """How far chance moves a mean, or a difference of two: the t whose square is min F'.

    The variances over runs and over segments add up, with Satterthwaite's degrees of freedom.
    """
    from scipy import stats  # It is slow to import, and most comparisons have no seeds.

    freedom = max(segments - 1, 1)
    parts = [(resampled.var(ddof=1) * segments / freedom + _ROUNDING**2, freedom)]
    parts += [(np.var(x, ddof=1) / len(x), len(x) - 1) for x in samples if len(x) > 1]
    variance = sum(part for part, _ in parts)
    return stats.t(variance**2 / sum(part**2 / df for part, df in parts), scale=variance**0.5)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values, which bound the chance of any false rejection.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()


def default_resamples(systems: int) -> int:
    """Enough that the least corrected p-value, about systems / resamples, is under 0.025."""
    return min(max(1000, 40 * systems), MAX_RESAMPLES)


def keeps_its_level(test: Test, segments: int) -> bool:
    """Whether p < 0.05 comes by chance about one time in twenty, and not more often."""
    return test == "randomization" or segments >= 50


def check_resampling(test: str, resamples: int | None, seed: int) -> None:
    if test not in TESTS:
        raise unknown_name("test", test, TESTS)
    if resamples is not None and not 100 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"resamples={resamples}: choose from 100 to {MAX_RESAMPLES:,}.")
    if seed < 0:
        raise InputError(f"seed={seed}: choose 0 or more.")


def _bootstrap(
    metric: Metric, systems: _Stacked, resamples: int, seed: int
) -> Float[np.ndarray, "systems resamples"]:
    """Scores of test sets drawn with replacement (Koehn 2004)."""
    segments = len(systems[0])
    scores = []
    for draws in _random_blocks(resamples, segments, segments, seed):
        draws += segments * np.arange(len(draws))[:, None]
        weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        scores.append(metric.score(_weighted_sums(weights, systems)))
    return np.concatenate(scores, axis=1)


def _shuffled_differences(
    metric: Metric, systems: _Stacked, baseline: Statistics, resamples: int, seed: int
) -> Float[np.ndarray, "systems resamples"]:
    """Differences after swapping the two outputs of a random half of the segments (Noreen 1989)."""
    gaps = systems - baseline
    totals = systems.sum(1, keepdims=True)
    differences = []
    for swaps in _random_blocks(resamples, len(baseline), 2, seed):
        moved = _weighted_sums(swaps, gaps)
        differences.append(metric.score(totals - moved) - metric.score(baseline.sum(0) + moved))
    return np.concatenate(differences, axis=1)


def _weighted_sums(
    weights: Int[np.ndarray, "resamples segments"], systems: _Stacked
) -> Float[np.ndarray, "systems resamples statistic"]:
    if len(weights) * systems.size > 2**22:
        return weights.astype(float) @ systems
    # `@` calls BLAS, whose threads cost a small product more than they save on busy cores.
    return np.einsum("rs,nsk->nrk", weights.astype(float), systems)


def _random_blocks(rows: int, columns: int, below: int, seed: int) -> Iterator[np.ndarray]:
    """A matrix of random integers, a few rows at a time, so that memory stays small."""
    generator = np.random.default_rng(seed)
    block = max(1, _BLOCK_WEIGHTS // columns)
    for start in range(0, rows, block):
        yield generator.integers(below, size=(min(block, rows - start), columns))
