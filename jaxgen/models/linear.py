"""A linear layer around weights that already exist."""

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float


class Linear(nnx.Module):
    def __init__(self, weight: Float[np.ndarray, "outputs inputs"]) -> None:
        self.kernel = nnx.Param(jax.device_put(weight.T))

    def __call__(self, inputs: Float[Array, "*length inputs"]) -> Float[Array, "*length outputs"]:
        return inputs @ self.kernel[...]
