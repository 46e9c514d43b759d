"""The optimiser and its schedules."""

import math
from typing import NamedTuple

import jax
import optax
from jaxtyping import ArrayLike, Float

from jaxgen.models.spec import Weights
from jaxgen.runs.config import TrainingSettings

_MUON_RMS = 0.1  # of an update at a rate of 1, so that Muon and Adam can share one rate


class Hyperparameters(NamedTuple):
    """The float settings. They are traced, so changing one compiles nothing."""

    learning_rate: Float[ArrayLike, "*trials"]
    weight_decay: Float[ArrayLike, "*trials"]
    clip_norm: Float[ArrayLike, "*trials"]
    dropout: Float[ArrayLike, "*trials"]
    label_smoothing: Float[ArrayLike, "*trials"]

    @classmethod
    def at(cls, settings: TrainingSettings, step: int, total_steps: int) -> "Hyperparameters":
        rates = cls(*(getattr(settings, name) for name in cls._fields))
        share = _schedule(settings, step, total_steps)
        return rates._replace(learning_rate=settings.learning_rate * share)


def _schedule(settings: TrainingSettings, step: int, total_steps: int) -> float:
    """The share of the peak rate at a step, counted from 0."""
    warmup = min(settings.warmup_steps, total_steps // 4)
    if step < warmup:
        return (step + 1) / warmup
    done = (step - warmup) / (total_steps - warmup)
    return {
        "linear": 1 - done,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "inverse-sqrt": math.sqrt((warmup + 1) / (step + 1)),
        "constant": 1.0,
    }[settings.schedule]


def optimizer(name: str, rates: Hyperparameters) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, or Adam for all; with decoupled decay."""

    def uses_muon(weights: Weights) -> dict[str, bool]:
        return {key: name == "muon" and key.endswith("kernel") for key in weights}

    def decays(weights: Weights) -> dict[str, bool]:
        return {key: weight.ndim > 1 for key, weight in weights.items()}

    return optax.chain(
        optax.clip_by_global_norm(rates.clip_norm),
        optax.partition({True: _muon(), False: optax.scale_by_adam(b2=0.98)}, uses_muon),
        optax.add_decayed_weights(rates.weight_decay, decays),
        optax.scale_by_learning_rate(rates.learning_rate),
    )


def _muon() -> optax.GradientTransformation:
    def as_matrices(weights: Weights) -> Weights:
        return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), weights)

    # The Schatten norm starts the iteration closer, which saves one of the usual five steps.
    orthogonalise = optax.contrib.scale_by_muon(
        beta=0.88, ns_steps=4, preconditioning="schatten", weight_dimension_numbers=as_matrices
    )
    rescale = optax.stateless_with_tree_map(
        lambda update, _: update * _MUON_RMS * math.sqrt(max(update.shape))
    )
    return optax.chain(orthogonalise, rescale)
