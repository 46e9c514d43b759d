"""Float32 that is float32 on every device."""

import functools
from collections.abc import Callable

import jax


def full_precision[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Accelerators otherwise round the operands of float32 products to 11 bits or fewer.

    Outputs would then depend on the device and on the shape of the batch.
    """

    @functools.wraps(function)
    def exact(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **options)

    return exact
