"""Losses. Each is a frozen dataclass and a pytree, like a decoder."""

import dataclasses
import inspect
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxgen.decoding.part import DecodingError, Part, number, static
from jaxgen.errors import InputError
from jaxgen.runs import code
from jaxgen.runs.config import RunConfig
from jaxgen.training.forced import ForcedBatch, Logits, PerToken

LossValues = PerToken | Float[Array, " rows"]
"""One for each token, or one for each pair. Those of padding are ignored."""


class Loss(Part):
    """Its fields are the settings `loss.*`.

    Floats are leaves, so runs that differ in them train as one program. Other fields are compiled
    in. A field called `teacher` names a run, whose model the batch then holds.
    """

    def __init_subclass__(cls) -> None:
        for name, kind in inspect.get_annotations(cls, eval_str=True).items():
            default = vars(cls).get(name, dataclasses.MISSING)
            is_field = getattr(kind, "__origin__", None) is not ClassVar
            if is_field and kind is not float and not isinstance(default, dataclasses.Field):
                setattr(cls, name, static(default=default))
        super().__init_subclass__()

    def __call__(self, batch: ForcedBatch) -> tuple[LossValues, dict[str, LossValues]]:
        """The loss, whose sum is divided by the number of target tokens; and terms to log."""
        raise NotImplementedError


class CrossEntropy(Loss):
    """The negative log-likelihood, with `training.label_smoothing`."""

    name: ClassVar[str] = "cross-entropy"

    def __call__(self, batch: ForcedBatch) -> tuple[LossValues, dict[str, LossValues]]:
        return batch.cross_entropy(), {}


class RDrop(Loss):
    """Two passes with different dropout should agree (Liang et al. 2021).

    `(CE(p) + CE(q) + weight * (KL(p || q) + KL(q || p)) / 2) / 2`, so `weight` is their alpha.
    """

    name: ClassVar[str] = "r-drop"
    weight: float = number(default=2.0, low=0)

    def __call__(self, batch: ForcedBatch) -> tuple[LossValues, dict[str, LossValues]]:
        first, second = batch.logits(0), batch.logits(1)
        divergence = (kl_divergence(first, second) + kl_divergence(second, first)) / 2
        likelihood = batch.cross_entropy(first) + batch.cross_entropy(second)
        return (likelihood + self.weight * divergence) / 2, {"divergence": divergence}


class Distillation(Loss):
    """Learn another run's distribution at each position (Hinton et al. 2015).

    `(1 - weight) * CE + weight * T**2 * KL(teacher || student)`, with both at the temperature T.
    """

    name: ClassVar[str] = "distillation"
    teacher: str
    weight: float = number(default=0.5, low=0, high=1)
    temperature: float = number(default=1.0, low=0.01)

    def __call__(self, batch: ForcedBatch) -> tuple[LossValues, dict[str, LossValues]]:
        student, teacher = batch.logits(), batch.teacher_logits()
        divergence = kl_divergence(teacher / self.temperature, student / self.temperature)
        hard, soft = batch.cross_entropy(student), self.temperature**2 * divergence
        return (1 - self.weight) * hard + self.weight * soft, {"divergence": divergence}


BUILT_IN: dict[str, type[Loss]] = {cls.name: cls for cls in (CrossEntropy, RDrop, Distillation)}


def kl_divergence(p: Logits, q: Logits) -> PerToken:
    """KL(p || q), of the distributions that the logits give."""
    log_p, log_q = jax.nn.log_softmax(p), jax.nn.log_softmax(q)
    return jnp.sum(jnp.exp(log_p) * jnp.where(jnp.isfinite(log_p), log_p - log_q, 0), axis=-1)


def make_loss(config: RunConfig) -> Loss:
    """It runs any code that the config names."""
    name = config.training.loss
    cls: Any = BUILT_IN.get(name) or code.resolve(name)
    if not (isinstance(cls, type) and issubclass(cls, Loss)):
        raise InputError(f"{name} is not a loss. Name a subclass of jaxgen.training.losses.Loss.")
    try:
        return cls(**code.arguments_for(cls, config.loss.arguments, "loss"))
    except DecodingError as error:
        raise InputError(f"loss.{error}") from None
