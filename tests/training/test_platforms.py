"""The training step of an accelerator gives a CPU's result, and lowers for GPUs and TPUs."""

import jax
import numpy as np
import pytest

from jaxgen.decoding import platforms
from jaxgen.models.lookup import look_up
from jaxgen.models.new_transformer import NewTransformer
from jaxgen.models.settings import TransformerSettings
from jaxgen.models.spec import ModelSpec
from jaxgen.training.step import Step
from tests.training.test_step import BATCH, SPEC, VALUES

SMALL = TransformerSettings(
    encoder_layers=1, decoder_layers=1, width=8, heads=2, feedforward_size=8
)
SPECS = {"lstm": SPEC, "transformer": ModelSpec(SMALL, 9, 9, NewTransformer)}


def first_state(step):
    return jax.tree.map(lambda leaf: leaf[None], step.start(step.spec.initial_weights(0)))


@pytest.mark.contract
@pytest.mark.parametrize("kind", SPECS)
def test_the_gradients_are_the_same(kind):
    step = Step(SPECS[kind], "muon", "float32")
    weights = first_state(step).weights
    with platforms.using(platforms.ACCELERATOR):
        found = step.gradients(weights, BATCH, VALUES)
    expected = step.gradients(weights, BATCH, VALUES)
    for one, other in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)


@pytest.mark.contract
@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.parametrize(("runs", "precision"), [(1, "float32"), (2, "bfloat16")])
def test_the_step_lowers_with_no_sum_of_unfixed_order(kind, runs, precision):
    step = Step(SPECS[kind], "muon", precision)
    batch, values = jax.tree.map(lambda leaf: np.repeat(leaf, runs, axis=0), (BATCH, VALUES))

    def train(weights):
        return step(jax.vmap(step.start)(weights), [batch], values)[0].weights

    shapes = step.spec.shapes().items()
    weights = {name: jax.ShapeDtypeStruct((runs, *shape), np.float32) for name, shape in shapes}
    with platforms.using(platforms.ACCELERATOR):
        exported = jax.export.export(jax.jit(train), platforms=["cuda", "tpu"])(weights)
    text = exported.mlir_module()
    assert ("bf16" in text) == (precision == "bfloat16")
    assert "unique_indices = false" not in text


def test_a_look_up_takes_a_product_only_for_its_gradient():
    table, ids = np.arange(8, dtype=np.float32).reshape(4, 2), np.array([3, 1, 3])
    with platforms.using(platforms.ACCELERATOR):
        assert "dot_general" not in str(jax.make_jaxpr(look_up)(table, ids))
        gradient = jax.jit(jax.grad(lambda table: (look_up(table, ids) ** 2).sum()))(table)
    assert gradient.tolist() == [[0, 0], [4, 6], [0, 0], [24, 28]]
