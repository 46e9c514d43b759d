import numpy as np
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.models.low_precision import in_precision


def linear(kernel, bias):
    layer = nnx.Linear(*np.shape(kernel), rngs=nnx.Rngs(0))
    layer.kernel[...], layer.bias[...] = np.float32(kernel), np.float32(bias)
    return layer


def test_a_worked_example():
    # 0.4 rounds to 0 beside 127, and 0.6 to 1. A column or a vector of zeros has no scale.
    layer = in_precision(linear([[127, 0], [0.6, 0]], [1, 2]), "int8")
    inputs = np.float32([[127, 10], [0.4, 127], [0, 0]])
    assert layer(inputs).tolist() == [[127 * 127 + 10 + 1, 2], [127 + 1, 2], [1, 2]]


@given(st.integers(0, 2**32 - 1))
def test_the_error_is_within_half_a_step_of_each_operand(seed):
    random = np.random.default_rng(seed)
    kernel = random.normal(size=(9, 4)) * 10.0 ** random.integers(-3, 4, 4)
    inputs = random.normal(size=(3, 9)) * 10.0 ** random.integers(-3, 4, (3, 1))
    layer = linear(kernel, np.zeros(4))
    error = np.abs(in_precision(layer, "int8")(np.float32(inputs)) - inputs @ kernel)
    assert (error <= 9 * np.outer(abs(inputs).max(1), abs(kernel).max(0)) / 126).all()
    assert layer.kernel.dtype == np.float32


def test_bfloat16_rounds_the_operands_and_not_the_sum():
    # Eight bits cannot hold 257, as an operand. As a sum it stays.
    layer = in_precision(linear([[257, 1], [0, 1]], [0, 0]), "bfloat16")
    assert layer(np.float32([[1, 256]])).tolist() == [[256, 257]]
