"""Minimum error rate training (Och 2003): the weights whose choices get the best corpus score.

Along any direction the choices change at finitely many points, so each line search is exact.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgen.metrics.base import Metric

Weights = Float[np.ndarray, " features"]
Scores = Float[np.ndarray, "segments hypotheses"]

_RESTARTS = 10
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Candidates:
    """N-best lists, padded to one length. Each needs a hypothesis that is `real`."""

    features: Float[np.ndarray, "segments hypotheses features"]
    real: Bool[np.ndarray, "segments hypotheses"]
    statistics: Float[np.ndarray, "segments hypotheses statistic"]
    metric: Metric

    def score(self, weights: Weights) -> float:
        """Of the hypotheses with the highest sums. The earlier wins a tie."""
        return float(self.metric.score(self._totals(self._sums(weights).argmax(1))))

    def fit(self, seed: int = 0) -> Weights:
        """Climbs from each feature alone and from random weights. The largest weight is ±1.

        Zeros, which keep the lists' own order, are returned if nothing beats that order.
        """
        rng, size = np.random.default_rng(seed), self.features.shape[-1]
        spread = self.features.std(1, where=self.real[..., None]).mean(0)
        # A feature that never varies within a list can decide nothing, and keeps a weight of 0.
        units = np.divide(1, spread, out=np.zeros(size), where=spread > _ROUNDING)
        starts = units * np.concatenate([np.eye(size), rng.normal(size=(_RESTARTS, size))])
        found = [np.zeros(size), *(self._climb(start, units, rng) for start in starts)]
        return max(found, key=self._gain)

    def _climb(self, weights: Weights, units: Weights, rng: np.random.Generator) -> Weights:
        weights, size = _tidy(weights), len(units)
        before, best = -np.inf, self._gain(weights)
        while best > before:
            before = best
            for direction in units * np.concatenate([np.eye(size), rng.normal(size=(size, size))]):
                moved = _tidy(weights + self.best_step(weights, direction) * direction)
                if (gain := self._gain(moved)) > best + _ROUNDING:
                    weights, best = moved, gain
        return weights

    def best_step(self, weights: Weights, direction: Weights) -> float:
        """Follows the upper envelope of every list's lines at once, from minus infinity."""
        heights, slopes = (
            self._sums(weights),
            np.where(self.real, self.features @ direction, np.inf),
        )
        leaders = np.where(slopes == slopes.min(1, keepdims=True), heights, -np.inf).argmax(1)
        slopes = np.where(self.real, slopes, -np.inf)
        steps, changes = [np.array([-np.inf])], [self._totals(leaders)[None]]
        lists = np.arange(len(leaders))
        while len(lists):
            lead = heights[lists, leaders, None] - heights[lists]
            speed = slopes[lists] - slopes[lists, leaders, None]
            meetings = np.divide(lead, speed, out=np.full(lead.shape, np.inf), where=speed > 0)
            goes_on = np.isfinite(meetings.min(1))
            lists, old, meetings = lists[goes_on], leaders[goes_on], meetings[goes_on]
            leaders = meetings.argmin(1)
            steps.append(meetings.min(1))
            changes.append(self.statistics[lists, leaders] - self.statistics[lists, old])
        order = np.argsort(np.concatenate(steps), kind="stable")
        starts = np.concatenate(steps)[order]
        if len(starts) == 1:
            return 0.0
        ends = np.append(starts[1:], starts[-1] + 2 + abs(starts[-1]))
        starts[0] = ends[0] - 2 - abs(ends[0])
        gains = self.metric.direction * self.metric.score(np.concatenate(changes)[order].cumsum(0))
        # Between changes that coincide, the totals are those of no weights at all.
        best = np.where(ends - starts > _ROUNDING, gains, -np.inf).argmax()
        return float(starts[best] + ends[best]) / 2

    def _gain(self, weights: Weights) -> float:
        return self.metric.direction * self.score(weights)

    def _sums(self, weights: Weights) -> Scores:
        return np.where(self.real, self.features @ weights, -np.inf)

    def _totals(self, chosen: Int[np.ndarray, " segments"]) -> Float[np.ndarray, " statistic"]:
        return self.statistics[np.arange(len(chosen)), chosen].sum(0)


def _tidy(weights: Weights) -> Weights:
    """Scaled, and rounded so that the weights as printed make the same choices."""
    return np.array([float(f"{each:.4g}") for each in weights / (abs(weights).max() or 1)]) + 0.0
