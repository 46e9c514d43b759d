"""A linear layer for decoding, around weights that already exist."""

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float


class Linear(nnx.Module):
    """A CPU multiplies fastest by [inputs, outputs]. A weight in Fortran order needs no copy."""

    def __init__(
        self, weight: Float[np.ndarray | Array, "outputs inputs"], bias: nnx.Param | None = None
    ) -> None:
        self.kernel = nnx.Param(jax.device_put(weight.T, may_alias=True))
        self.bias = nnx.data(bias)

    def __call__(self, inputs: Float[Array, "*length inputs"]) -> Float[Array, "*length outputs"]:
        outputs = inputs @ self.kernel[...]
        return outputs if self.bias is None else outputs + self.bias[...]
