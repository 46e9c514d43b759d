"""The Transformer as `model.kind=transformer` trains it from scratch, on a run's own tokenizers."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Int

from jaxgen.models.settings import TransformerSettings
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.model import Transformer

Source = Int[Array, " source"]


class NewTransformer(Transformer):
    """Its sources are padded as an LSTM's are, so that the two can form an ensemble."""

    pad_id = 0

    def __init__(
        self, settings: TransformerSettings, source_size: int, target_size: int, rngs: nnx.Rngs
    ) -> None:
        config = TransformerConfig(
            vocab_size=target_size,
            source_vocab_size=None if settings.joint_vocabulary else source_size,
            width=settings.width,
            heads=settings.heads,
            key_value_heads=settings.heads,
            head_size=settings.width // settings.heads,
            feedforward_size=settings.feedforward_size or 2 * settings.width,
            encoder_layers=settings.encoder_layers,
            decoder_layers=settings.decoder_layers,
            norm="rms",
            # Rotation does not reach cross-attention, which would then not know where it looks.
            positions="sinusoidal" if settings.encoder_layers else "rotary",
            logit_bias=True,
            tied_output=settings.tied_output,
            embedding_scale=settings.width**0.5,
        )
        super().__init__(config, rngs)

    def embeddings(self) -> tuple[nnx.Embed, nnx.Embed]:
        """Of the source and of the target."""
        return getattr(self, "source_embedding", self.embedding), self.embedding

    def prompt_tokens(self, source: Source) -> Array:
        return super().prompt_tokens(self._repadded(source))

    def memory_of(self, source: Source, encoding: Array) -> Any:
        return super().memory_of(self._repadded(source), encoding)

    def _memory(self, source: Source, drop: Any) -> Any:
        return super()._memory(self._repadded(source), drop)

    def _repadded(self, source: Source) -> Source:
        return jnp.where(source == self.pad_id, Transformer.pad_id, source)
