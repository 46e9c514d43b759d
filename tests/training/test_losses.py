"""Each loss against its formula, on a model whose logits are a table."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy.special import log_softmax, rel_entr, softmax

from examples.minimum_risk import overlap
from jaxgen import InputError
from jaxgen.data.batches import PairBatch
from jaxgen.models.output_layer import OutputLayer
from jaxgen.runs.config import RunConfig
from jaxgen.training.forced import ForcedBatch
from jaxgen.training.losses import CrossEntropy, Distillation, RDrop, make_loss

OWN, TEACHERS = np.random.default_rng(0).standard_normal((2, 6, 6), np.float32)
PREVIOUS, TARGET = [1, 4, 5], [4, 5, 2]
BATCH = PairBatch(np.int32([[3, 2]]), np.int32([TARGET]), np.uint32([7]), np.int32([[2, 3]]))


class Bigrams(nnx.Module):
    pad_id, bos_id, eos_id = 0, 1, 2

    def __init__(self, table):
        self.table = nnx.Param(table)

    def features(self, source, previous, drop):
        return drop(self.table[...][previous])

    def output_layer(self):
        return OutputLayer(jnp.eye(6))


@jax.jit
def computed(loss, dropout):
    batch = ForcedBatch(
        Bigrams(jnp.asarray(OWN)), BATCH, dropout, 0.1, Bigrams(jnp.asarray(TEACHERS))
    )
    return loss(batch)[0][0], batch.logits(0)[0], batch.logits(1)[0]


def cross_entropy(logits):
    return -np.sum((0.9 * np.eye(6)[TARGET] + 0.1 / 6) * log_softmax(logits, 1), 1)


def divergence(p, q):
    return rel_entr(softmax(p, 1), softmax(q, 1)).sum(1)


def test_cross_entropy():
    found, *_ = computed(CrossEntropy(), 0.0)
    np.testing.assert_allclose(found, cross_entropy(OWN[PREVIOUS]), 1e-5)


def test_r_drop():
    found, p, q = map(np.asarray, computed(RDrop(weight=3.0), 0.5))
    both_ways = (divergence(p, q) + divergence(q, p)) / 2
    assert both_ways.mean() > 0.01
    np.testing.assert_allclose(
        found, (cross_entropy(p) + cross_entropy(q) + 3 * both_ways) / 2, 1e-5
    )


def test_distillation():
    found, *_ = computed(Distillation(teacher="any", weight=0.3, temperature=2.0), 0.0)
    soft = 4 * divergence(TEACHERS[PREVIOUS] / 2, OWN[PREVIOUS] / 2)
    np.testing.assert_allclose(found, 0.7 * cross_entropy(OWN[PREVIOUS]) + 0.3 * soft, 1e-5)


def test_the_overlap_of_minimum_risk_counts_a_token_as_often_as_both_hold_it():
    found = jax.jit(overlap)(np.int32([4, 4, 4, 5, 6]), 4, np.int32([4, 4, 6, 5]), 3)
    assert found == pytest.approx(2 * 2 / 7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training.loss": "rdrop"}, "r-drop"),
        ({"training.loss": "r-drop", "loss.wieght": 1}, r"loss\.weight"),
        ({"training.loss": "r-drop", "loss.weight": -1}, r"loss\.weight"),
        ({"training.loss": "distillation"}, r"needs the setting loss\.teacher"),
        ({"loss.weight": 1}, "CrossEntropy has no settings"),
        ({"training.loss": "math:sin"}, "is not a loss"),
    ],
)
def test_a_wrong_loss_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        make_loss(RunConfig.parse(settings))
