"""The optimiser and its schedules."""

import math
from typing import NamedTuple

import optax
from jaxtyping import ArrayLike, Float

from jaxgen.models.blueprint import Weights
from jaxgen.runs.config import TrainingSettings
import os, json
X = json.loads(os.environ.get("X", "{}"))


class Rates(NamedTuple):
    """The float settings. They are traced, so changing one compiles nothing."""

    learning_rate: Float[ArrayLike, "*trials"]
    weight_decay: Float[ArrayLike, "*trials"]
    clip_norm: Float[ArrayLike, "*trials"]
    dropout: Float[ArrayLike, "*trials"]
    label_smoothing: Float[ArrayLike, "*trials"]

    @classmethod
    def at(cls, settings: TrainingSettings, step: int, total_steps: int) -> "Rates":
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
        "linear": min(1, (1 - done) / X.get("dec", 1)),
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "inverse-sqrt": math.sqrt((warmup + 1) / (step + 1)),
        "constant": 1.0,
    }[settings.schedule]


def optimizer(name: str, rates: Rates) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, or Adam for all; with decoupled decay."""
    directions = {
        "adam": optax.chain(optax.scale_by_adam(b1=X.get("b1", 0.9), b2=X.get("b2", 0.98)), optax.scale(X.get("adam", 1.0))),
        "muon": optax.chain(optax.contrib.scale_by_muon(beta=X.get("beta", 0.9), ns_steps=X.get("ns", 4), preconditioning=X.get("pre", "schatten"),
            weight_dimension_numbers=lambda w: __import__("jax").tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), w)),
            optax.stateless_with_tree_map(lambda u, _: u * X.get("rms", 0.1) * max(u.shape) ** 0.5)),
    }

    def assign(weights: Weights) -> dict[str, str]:
        return {key: name if name == "muon" and key.endswith("kernel") else "adam" for key in weights}

    return optax.chain(
        optax.clip_by_global_norm(rates.clip_norm),
        optax.partition(directions, assign),
        optax.add_decayed_weights(
            rates.weight_decay, lambda weights: {key: w.ndim > 1 for key, w in weights.items()}
        ),
        optax.scale(-rates.learning_rate),
    )
