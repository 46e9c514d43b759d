"""The optimiser and its schedules."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.runs.config import RunConfig, TrainingSettings
from jaxgen.training.losses import CrossEntropy, Loss, make_loss

_MUON_RMS = 0.1  # of an update at a rate of 1, so that Muon and Adam can share one rate
_MUON_BETA = 0.88
_BLOCK = 1024  # steps whose rates are worked out in one call


class Hyperparameters(NamedTuple):
    """The float settings. They are traced, so changing one compiles nothing."""

    learning_rate: Float[ArrayLike, "*runs"]
    weight_decay: Float[ArrayLike, "*runs"]
    clip_norm: Float[ArrayLike, "*runs"]
    dropout: Float[ArrayLike, "*runs"]
    label_smoothing: Float[ArrayLike, "*runs"]
    loss: Loss = CrossEntropy()

    @classmethod
    def of(cls, config: RunConfig) -> "Hyperparameters":
        """With the peak learning rate."""
        named = cls(*(getattr(config.training, name) for name in cls._fields))
        return named._replace(loss=make_loss(config))


def schedule(settings: TrainingSettings, total_steps: int, start: int = 0) -> Iterator[float]:
    """The share of the peak rate at each step, from the one numbered `start`."""
    warmup = min(settings.warmup_steps, total_steps // 4)
    rise, rest = max(warmup, 1), float(total_steps - warmup)
    decay = {
        "linear": optax.linear_schedule(1.0, 0.0, rest),
        "cosine": optax.cosine_decay_schedule(1.0, rest),
        "inverse-sqrt": lambda step: (1 + step / (warmup + 1)) ** -0.5,
        "constant": optax.constant_schedule(1.0),
    }[settings.schedule]
    warm = optax.linear_schedule(1 / rise, 1 + 1 / rise, rise)
    shares = jax.jit(optax.join_schedules([warm, decay], [warmup]))
    for first in itertools.count(start, _BLOCK):
        yield from shares(np.float32(first + np.arange(_BLOCK))).tolist()


def optimizer(name: str, spec: ModelSpec, values: Hyperparameters) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, or else one rule for all; then decay."""
    hidden = spec.parameters(within=lambda layer: not isinstance(layer, nnx.Embed))

    def uses_muon(weights: Weights) -> dict[str, bool]:
        return {key: name == "muon" and key in hidden and weights[key].ndim == 2 for key in weights}

    def decays(weights: Weights) -> dict[str, bool]:
        return {key: weight.ndim > 1 for key, weight in weights.items()}

    usual = _adafactor() if name == "adafactor" else optax.scale_by_adam(b2=0.98)
    return optax.chain(
        optax.clip_by_global_norm(values.clip_norm),
        optax.partition({True: _muon(), False: usual}, uses_muon),
        optax.add_decayed_weights(values.weight_decay, decays),
        optax.scale_by_learning_rate(values.learning_rate),
    )


def _adafactor() -> optax.GradientTransformation:
    """As T5 was trained (Shazeer and Stern 2018). It keeps no copy of the weights' size."""
    return optax.chain(
        optax.scale_by_factored_rms(),
        optax.clip_by_block_rms(1.0),
        optax.scale_by_param_block_rms(),
    )


def _muon() -> optax.GradientTransformation:
    """Nesterov momentum, with each matrix made nearly orthogonal (Jordan et al. 2024).

    The state is that of `optax.contrib.scale_by_muon`, whose update takes seconds to compile.
    """

    def update(
        gradients: Weights, state: optax.contrib.MuonState, _: object = None
    ) -> tuple[Weights, optax.contrib.MuonState]:
        momentum = optax.tree.update_moment(gradients, state.mu, _MUON_BETA, 1)
        ahead = optax.tree.update_moment(gradients, momentum, _MUON_BETA, 1)
        changes = jax.tree.map(_orthogonalised, ahead)
        return changes, state._replace(count=state.count + 1, mu=momentum)

    return optax.GradientTransformation(optax.contrib.scale_by_muon().init, update)


@jax.jit
def _orthogonalised(matrix: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """By Newton-Schulz steps, which bring every singular value near 1; then rescaled."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = 3.4445, -4.775, 2.0315
    gram = matrix @ matrix.T
    # The Schatten-4 norm starts closer than the usual one, which saves one of five steps.
    norm = jnp.maximum(jnp.linalg.norm(gram), 1e-8)
    matrix, gram = matrix * jax.lax.rsqrt(norm), gram / norm
    for _ in range(4):
        matrix = linear * matrix + (cubic * gram + quintic * (gram @ gram)) @ matrix
        gram = matrix @ matrix.T
    return matrix * _MUON_RMS * math.sqrt(matrix.shape[1])
