"""Training in bfloat16 on a CPU, where only matrix products are faster in that type."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend import core
from jaxtyping import Array

# Rounding a smaller or thinner product costs more than it saves.
_LEAST_WORK, _LEAST_SIDE = 1 << 19, 8


def with_rounded_products(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with the operands of its large products in bfloat16. Sums stay in float32.

    It rewrites the traced program, and so reaches any model's layers and their gradients. Apply it
    last, after `jax.grad` and `jax.vmap`, when the products have their final shapes.
    """

    def rounded(*arguments: Any) -> Any:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = core.jaxpr_as_fun(_rewritten(program))(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return rounded


def _rewritten(part: Any) -> Any:
    """Loops, branches and calls hold programs of their own among their parameters."""
    if isinstance(part, core.Jaxpr):
        return part.replace(eqns=list(map(_rewritten_equation, part.eqns)))
    if isinstance(part, core.ClosedJaxpr):
        return part.replace(jaxpr=_rewritten(part.jaxpr))
    return tuple(map(_rewritten, part)) if type(part) is tuple else part


def _rewritten_equation(equation: core.JaxprEqn) -> core.JaxprEqn:
    if equation.primitive is not jax.lax.dot_general_p:
        return equation.replace(params={k: _rewritten(v) for k, v in equation.params.items()})
    variables: Any = *equation.invars, *equation.outvars
    left, right, result = (variable.aval for variable in variables)
    dimensions = equation.params["dimension_numbers"]
    (inner, _), (batch, _) = dimensions
    depth, count = (math.prod(left.shape[axis] for axis in axes) for axes in (inner, batch))
    sides = depth, *(operand.size // max(depth * count, 1) for operand in (left, right))
    if result.dtype != jnp.float32 or math.prod(sides) < _LEAST_WORK or min(sides) < _LEAST_SIDE:
        return equation
    product = jax.jit(functools.partial(_product, dimensions))
    [call] = jax.make_jaxpr(product)(left, right).eqns
    return equation.replace(primitive=call.primitive, params=call.params)


class _Operand(NamedTuple):
    values: Array
    inner: tuple[int, ...]
    batch: tuple[int, ...]

    @property
    def outer(self) -> tuple[int, ...]:
        return tuple(a for a in range(self.values.ndim) if a not in (*self.batch, *self.inner))

    @property
    def ends_inside(self) -> bool:
        return self.values.ndim - 1 in self.inner

    def shape(self, axes: tuple[int, ...]) -> list[int]:
        return [self.values.shape[axis] for axis in axes]

    def flat(self, rows: tuple[int, ...], columns: tuple[int, ...]) -> tuple[Array, list[int]]:
        """Rounded, and its shape as matrices. XLA widens an operand that it sees transposed."""
        moved = self.values.astype(jnp.bfloat16).transpose(*self.batch, *rows, *columns)
        return moved.ravel(), [*self.shape(self.batch), math.prod(self.shape(rows)), -1]


def _product(dimensions: Any, *operands: Array) -> Array:
    """`lax.dot_general`, in the forms that XLA has a fast kernel for.

    The kernel reads its second operand in either order, but its first only as `[outer, inner]`.
    """
    left, right = map(_Operand, operands, *dimensions)
    first, second = sorted((left, right), key=lambda one: (not one.ends_inside) * one.values.size)
    # Without barriers XLA folds nearby transpositions in, and then finds no kernel at all.
    barrier = jax.lax.optimization_barrier
    values, shape = first.flat(first.outer, first.inner)
    if second.ends_inside:
        formula, other = "...mk,...nk->...mn", second.flat(second.outer, second.inner)
    else:
        formula, other = "...mk,...kn->...mn", second.flat(second.inner, second.outer)
    matrices = barrier(values).reshape(shape), jnp.reshape(*other)
    result = barrier(jnp.einsum(formula, *matrices, preferred_element_type=jnp.float32))
    whole = left.shape((*left.batch, *left.outer)) + right.shape(right.outer)
    return (result if first is left else result.mT).reshape(whole)
