import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen.models.rounded_products import with_rounded_products

SIZES = {"a": 2, "b": 3, "m": 80, "k": 96, "n": 72}


def rounded(values):
    return values.astype(jnp.bfloat16).astype(np.float64)


def check(formula, sizes, random):
    names = formula.split("->")[0].split(",")
    operands = [random.standard_normal([sizes[c] for c in name], np.float32) for name in names]
    found = jax.jit(with_rounded_products(lambda a, b: jnp.einsum(formula, a, b)))(*operands)
    expected = np.einsum(formula, *map(rounded, operands), optimize=True)
    np.testing.assert_allclose(found, expected, atol=2e-3, err_msg=f"{formula} {sizes}")


@pytest.mark.parametrize("formula", ["mk,kn->mn", "km,nk->nm", "akm,akn->mn", "mbk,nkb->bmn"])
def test_a_product_is_that_of_its_rounded_operands(formula):
    check(formula, SIZES, np.random.default_rng(0))


@pytest.mark.slow
def test_any_order_of_axes_has_a_kernel():
    random = np.random.default_rng(1)
    for _ in range(150):
        sizes = dict(zip("ab", random.integers(1, 4, 2), strict=True))
        sizes |= dict(
            zip("mkn", random.permutation([random.integers(8, 40), 257, 300]), strict=True)
        )
        parts = [list("mk"), list("kn"), list("mn")]
        for axis in "ab":  # A batch axis, an inner one, an outer one, or none.
            for part in [(0, 1, 2), (0, 1), (0, 2), (1, 2), ()][random.integers(5)]:
                parts[part].append(axis)
        check("{},{}->{}".format(*("".join(random.permutation(p)) for p in parts)), sizes, random)


def test_it_reaches_the_gradient_of_a_loop_and_leaves_small_products_exact():
    def loss(weight, state, small):
        state, _ = jax.lax.scan(lambda x, _: (jnp.tanh(x @ weight), None), state, length=2)
        return state.sum(), small @ small

    random = np.random.default_rng(2)
    arguments = [random.standard_normal(s, np.float32) / 8 for s in [(96, 96), (64, 96), (9, 9)]]
    gradient = jax.grad(loss, has_aux=True)
    exact, rough = (jax.jit(f)(*arguments) for f in (gradient, with_rounded_products(gradient)))
    assert 1e-4 < np.linalg.norm(rough[0] - exact[0]) / np.linalg.norm(exact[0]) < 2e-2
    np.testing.assert_array_equal(rough[1], exact[1])
