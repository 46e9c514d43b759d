"""Teacher forcing for any step model: what a loss is given."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, UInt32

from jaxgen.data.batches import PairBatch
from jaxgen.decoding.model import sized
from jaxgen.models.dropout import NO_DROPOUT, Dropout
from jaxgen.models.output_layer import NoLayer
from jaxgen.models.seeded import seeded

PerToken = Float[Array, "rows length"]
Logits = Float[Array, "rows length vocabulary"]


class ForcedBatch:
    """A batch of pairs, and what the model in training makes of it.

    Attributes:
        sources: Padded with the model's `pad_id`.
        targets: The references, each closed and padded with the end token.
        lengths: Of the targets, with one end token. A filler row has 0.
        mask: True within each target's length.
        keys: One for each row, so that no draw depends on the other rows or on the device.
        model: With no dropout, for `decoding.decode` and `decoding.score`. Gradients reach it.
        teacher: The model of the run that the loss's field `teacher` names, if it has one.
    """

    sources: Int[Array, "rows source"]
    targets: Int[Array, "rows length"]
    lengths: Int[Array, " rows"]
    mask: Bool[Array, "rows length"]
    keys: PRNGKeyArray

    def __init__(
        self,
        model: Any,
        batch: PairBatch,
        dropout: Float[ArrayLike, ""] | None = None,
        label_smoothing: Float[ArrayLike, ""] = 0.0,
        teacher: Any = None,
        *,
        training: bool = True,
    ) -> None:
        sources, targets, self._seeds, lengths = map(jnp.asarray, batch)
        places, self.lengths = jnp.arange(sources.shape[1]), lengths[:, 1]
        # A filler row's source is an end token. With none at all, attention would give NaN.
        padding = jnp.where(places == 0, model.eos_id, model.pad_id)
        self._is_source = places < jnp.maximum(lengths[:, :1], 1)
        self.sources = jnp.where(places < lengths[:, :1], sources, padding)
        self.mask = jnp.arange(targets.shape[1]) < self.lengths[:, None]
        self.targets = jnp.where(self.mask, targets, model.eos_id)
        self.keys = jax.vmap(jax.random.key)(self._seeds_of(-1))
        self.model, self.teacher = seeded(model), teacher and seeded(teacher)
        self._model, self._teacher = model, teacher
        self._dropout, self._smoothing = dropout, label_smoothing

        self._layer = _output_layer(model)
        self._features = self._force(model, self._seeds if training else None)
        self._log_probs = self._layer.log_probs(self._features, self.targets.ravel())

    def logits(self, draw: int = 0) -> Logits:
        """Before each target token. Each `draw` is a pass with dropout masks of its own."""
        features = self._force(self._model, self._seeds_of(draw)) if draw else self._features
        return self._layer.logits(features).reshape(*self.targets.shape, -1)

    def teacher_logits(self) -> Logits:
        logits = _output_layer(self._teacher).logits(self._force(self._teacher, None))
        return logits.reshape(*self.targets.shape, -1)

    def cross_entropy(self, logits: Logits | None = None) -> PerToken:
        """With the run's label smoothing. Of the first draw, it is cheapest given no `logits`."""
        log_probs = self._log_probs if logits is None else NoLayer.log_probs(logits, self.targets)
        of_target, mean = (values.reshape(self.targets.shape) for values in log_probs)
        return -(1 - self._smoothing) * of_target - self._smoothing * mean

    def negative_log_likelihood(self) -> PerToken:
        return -self._log_probs[0].reshape(self.targets.shape)

    def _seeds_of(self, draw: int) -> UInt32[Array, " rows"]:
        # Counted from far above the places that a model forks its dropout at.
        return Dropout(self._seeds).fork(2**30 + draw).seed  # type: ignore[return-value]

    def _force(self, model: Any, seeds: UInt32[Array, " rows"] | None) -> Any:
        """What the output layer reads, with one leading axis for all tokens."""
        sources = jnp.where(self._is_source, self.sources, model.pad_id)
        previous = jnp.roll(self.targets, 1, axis=1).at[:, 0].set(model.bos_id)

        def force(source: Array, previous: Array, seed: Array | None) -> Any:
            copy = seeded(model, None if seed is None else jax.random.key(seed))
            if has_fast_path(model):
                drop = NO_DROPOUT if self._dropout is None else Dropout(seed, self._dropout)
                return copy.features(source, previous, drop)
            return scan_steps(copy, source, previous)

        features = jax.vmap(force)(sources, previous, seeds)
        return jax.tree.map(lambda leaf: leaf.reshape(previous.size, -1), features)


def scan_steps(
    model: Any, source: Int[Array, " source"], previous: Int[Array, " length"]
) -> Float[Array, "length vocabulary"]:
    model = sized(model, previous.size)
    memory, state = model.init(source)

    def advance(state: Any, inputs: tuple[Array, Array]) -> tuple[Any, Array]:
        logits, state = model.step(memory, state, *inputs)
        return state, logits

    return jax.lax.scan(advance, state, (previous, jnp.arange(previous.size)))[1]


def has_fast_path(model: Any) -> bool:
    """Asked of the class, since a model may well have a layer of either name."""
    return hasattr(type(model), "features") and hasattr(type(model), "output_layer")


def _output_layer(model: Any) -> Any:
    return model.output_layer() if has_fast_path(model) else NoLayer
