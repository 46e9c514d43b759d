import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.decoding import arrays

top_k = jax.jit(arrays.top_k, static_argnums=1)


@pytest.mark.parametrize(
    ("rows", "vocab", "k"), [(1, 1, 3), (1, 70, 1), (5, 1003, 10), (200, 3, 2), (3, 5, 20)]
)
@given(seed=st.integers(0, 1000), levels=st.sampled_from([2, 50, 10**6]), masked=st.floats(0, 1))
def test_top_k_is_a_stable_sort(rows, vocab, k, seed, levels, masked):
    random = np.random.default_rng(seed)
    scores = random.integers(levels, size=(rows, vocab)).astype(np.float32)
    scores[random.random(scores.shape) < masked] = -np.inf
    values, row, column = map(np.asarray, top_k(scores, k))
    expected = np.argsort(-scores.ravel(), kind="stable")[: min(k, np.isfinite(scores).sum())]
    np.testing.assert_array_equal((row * vocab + column)[: expected.size], expected)
    np.testing.assert_array_equal(values[: expected.size], scores.ravel()[expected])
    assert (values[expected.size :] == -np.inf).all()
    assert row.max() < rows and column.max() < vocab
