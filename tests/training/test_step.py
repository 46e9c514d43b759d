import itertools

import jax
import numpy as np
import optax
import pytest

from jaxgen.data.batches import PairBatch
from jaxgen.decoding import platforms
from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.spec import ModelSpec
from jaxgen.runs.config import TrainingSettings
from jaxgen.training.optimizer import Hyperparameters, _muon, schedule
from jaxgen.training.step import Step

SPEC = ModelSpec(LSTMSettings(embedding_size=4, hidden_size=6), 9, 9)
VALUES = Hyperparameters(*np.float32([[0.01], [0.1], [1.0], [0.2], [0.1]]))
BATCH = PairBatch(
    np.int32([[[4, 5, 2], [6, 2, 0], [7, 7, 2], [0, 0, 0]]]),
    np.int32([[[8, 4, 2], [2, 0, 0], [5, 2, 0], [0, 0, 0]]]),
    np.uint32([[1, 2, 3, 0]]),
    np.int32([[[3, 3], [2, 1], [3, 2], [0, 0]]]),
)


def state(step):
    return jax.tree.map(lambda leaf: leaf[None], step.start(SPEC.initial_weights(0)))


@pytest.mark.contract
def test_accumulating_two_unequal_halves_equals_one_batch():
    step = Step(SPEC, "muon", "float32")
    halves = [
        PairBatch(*(part * np.uint8(keep).reshape(4, *[1] * (part.ndim - 2)) for part in BATCH))
        for keep in ([1, 0, 0, 0], [0, 1, 1, 1])
    ]
    whole, whole_totals = step(state(step), [BATCH], VALUES)
    summed, summed_totals = step(state(step), halves, VALUES)
    assert summed_totals["loss"][0, 1] == whole_totals["loss"][0, 1] == 6
    for found, expected in zip(*map(jax.tree.leaves, (summed, whole)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
def test_an_accelerators_bfloat16_gives_nearly_the_same_gradient_in_float32():
    exact, rough = (Step(SPEC, "muon", precision) for precision in ("float32", "bfloat16"))
    with platforms.using(platforms.ACCELERATOR):
        both = [step.gradients(state(exact).weights, BATCH, VALUES)[0] for step in (exact, rough)]
    expected, found = (np.concatenate([leaf.ravel() for leaf in one.values()]) for one in both)
    assert found.dtype == np.float32
    assert 0 < np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


def test_muon_turns_updates_as_optax_does():
    random = np.random.default_rng(0)
    theirs = optax.contrib.scale_by_muon(beta=0.88, ns_steps=4, preconditioning="schatten")
    steps = random.standard_normal((3, 9, 4), np.float32)

    def last_update(transformation):
        def advance(state, gradient):
            return transformation.update(gradient, state)[::-1]

        # Late in training, when optax's bias corrections have faded.
        state = transformation.init(steps[0])._replace(count=np.int32(500))
        return jax.lax.scan(advance, state, steps)[1][-1]

    np.testing.assert_allclose(last_update(_muon()), last_update(theirs) * 0.1 * 9**0.5, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("linear", [0.25, 1, 1, 0.5, 1 / 30]),
        ("cosine", [0.25, 1, 1, 0.5, 0.00274]),
        ("inverse-sqrt", [0.25, 1, 1, 0.5, 0.38348]),
        ("constant", [0.25, 1, 1, 1, 1]),
    ],
)
def test_schedules(name, shares):
    settings = TrainingSettings(schedule=name, warmup_steps=4)
    found = list(itertools.islice(schedule(settings, 34), 34))
    assert [found[step] for step in (0, 3, 4, 19, 33)] == pytest.approx(shares, abs=1e-5)
    assert next(schedule(settings, 34, start=19)) == found[19]
