"""Minimum-risk training (Shen et al. 2016), as a loss of your own.

jaxgen train multi30k-de-en-short --out runs/risk -s init.run=runs/de-en --epochs 0.2 \
    -s training.loss=examples/minimum_risk.py:MinimumRisk -s training.learning_rate=3e-4
"""

import jax
import jax.numpy as jnp

from jaxgen import decoding
from jaxgen.training.losses import Loss


class MinimumRisk(Loss):
    """The expected cost of the model's own samples, with some cross-entropy to steady it."""

    samples: int = 4
    sharpness: float = 0.3
    likelihood_weight: float = 0.1

    def __call__(self, batch):
        sampler = decoding.Sample(samples=self.samples, max_length=batch.targets.shape[1])

        def risk(source, reference, length, key):
            frozen = jax.lax.stop_gradient(batch.model)
            found = decoding.decode(sampler, frozen, source[None], key=key)
            outputs, lengths = found.tokens[0], found.lengths[0]
            sources = jnp.tile(source, (self.samples, 1))
            log_probs = decoding.score(batch.model, sources, outputs, lengths).sum(-1)
            costs = 1 - jax.vmap(overlap, (0, 0, None, None))(outputs, lengths, reference, length)
            return jax.nn.softmax(self.sharpness * log_probs) @ costs

        risks = jax.vmap(risk)(batch.sources, batch.targets, batch.lengths, batch.keys)
        # A pair's risk counts once for each of its tokens, as its cross-entropy does.
        return risks[:, None] + self.likelihood_weight * batch.cross_entropy(), {"risk": risks}


def overlap(output, output_length, reference, reference_length):
    """The F1 score of the tokens that two sequences share, each as often as both hold it."""
    in_output = jnp.arange(output.size) < output_length
    in_reference = jnp.arange(reference.size) < reference_length
    earlier_copies = jnp.tril(output[:, None] == output, -1).sum(-1)
    copies_wanted = jnp.sum(output[:, None] == reference, -1, where=in_reference)
    matches = jnp.sum(earlier_copies < copies_wanted, where=in_output)
    return 2 * matches / jnp.maximum(output_length + reference_length, 1)
