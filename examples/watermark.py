"""A watermark (Kirchenbauer et al. 2023), as a processor that works with every decoder.

Each token and a secret pick a "green" part of the vocabulary, which the next token is pushed
towards. Whoever knows the secret can count the green tokens of a text.

jaxgen generate hf:openai-community/gpt2 --decoder sample \
    -s processors=examples/watermark.py:Watermark -s strength=3
"""

import jax
import jax.numpy as jnp

from jaxgen import decoding


class Watermark(decoding.Processor):
    strength: float = 2.0
    green_share: float = 0.25
    secret: int = 0

    @property
    def max_gain(self):
        return jnp.maximum(-self.strength, 0)

    def apply(self, memory, state, history, scores):
        is_green = self.green_after(history.last, scores.size)
        return jnp.where(is_green, scores, scores - self.strength), state

    def green_after(self, token, vocab):
        key = jax.random.fold_in(jax.random.key(self.secret), token)
        return jax.random.bernoulli(key, self.green_share, (vocab,))

    def z_score(self, tokens, vocab):
        """By how many standard deviations the count of green tokens is above chance."""
        tokens, share = jnp.asarray(tokens), self.green_share
        is_green = jax.vmap(lambda last, token: self.green_after(last, vocab)[token])
        green = is_green(tokens[:-1], tokens[1:])
        return (green.sum() - share * green.size) / jnp.sqrt(green.size * share * (1 - share))
