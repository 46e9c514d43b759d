import numpy as np
import pytest

from jaxgen import metrics
from jaxgen.metrics.mert import Candidates


def lists(seed, metric, whole=False):
    rng = np.random.default_rng(seed)
    features = rng.integers(3, size=(12, 5, 3)) * 1.0 if whole else rng.normal(size=(12, 5, 3))
    statistics = rng.integers(1, 9, size=(12, 5, 2)).astype(float)
    real = np.arange(5) < rng.integers(1, 6, size=(12, 1))
    return Candidates(features, real, statistics, metrics.get(metric))


@pytest.mark.parametrize("whole", [False, True], ids=["no-ties", "ties"])
@pytest.mark.parametrize(("metric", "best"), [("accuracy", max), ("wer", min)])
def test_a_line_search_finds_what_trying_every_crossing_finds(metric, best, whole):
    for seed in range(10):
        found, weights, direction = lists(seed, metric, whole), [1.0, -2, 0], np.array([0.0, 1, 2])
        heights, slopes = found.features @ weights, found.features @ direction
        rises, runs = (each[:, :, None] - each[:, None] for each in (heights, -slopes))
        edges = np.unique([-1e6, *rises[runs != 0] / runs[runs != 0], 1e6])
        expected = best(found.score(weights + x * direction) for x in (edges[1:] + edges[:-1]) / 2)
        step = found.best_step(np.array(weights), direction)
        assert found.score(weights + step * direction) == pytest.approx(expected)


def test_hidden_weights_are_recovered_whatever_the_scales():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 6, 4)) * [100, 1, 0.01, 0]
    sums = features @ [0.01, -1, 50, 0]
    statistics = np.stack([sums == sums.max(1, keepdims=True), np.ones_like(sums)], axis=-1)
    found = Candidates(features, np.ones((200, 6), bool), statistics, metrics.get("accuracy"))
    weights = found.fit()
    assert found.score(weights) >= 0.98
    assert weights == pytest.approx([0.0002, -0.02, 1, 0], rel=0.15)


def test_an_order_that_cannot_be_beaten_is_kept():
    found = lists(0, "accuracy")
    found.statistics[:] = 0, 1
    found.statistics[:, 0, 0] = 1
    assert not found.fit().any()
