"""Mirostat 2 (Basu et al. 2021): sampling that steers the surprisal of its text to a target.

jaxgen generate hf:openai-community/gpt2 --decoder examples/mirostat.py:Mirostat -s target=4
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxgen import decoding


class Search(NamedTuple):
    prefix: decoding.Prefixes
    ceiling: jax.Array  # More surprising tokens than this are cut off.


class Mirostat(decoding.Decoder):
    target: float = 3.0  # bits a token
    rate: float = 0.1

    def start(self, task):
        return Search(task.root(), jnp.float32(2 * self.target))

    def advance(self, task, search):
        expansion = task.expand(search.prefix)
        scores = expansion.scores[0]
        surprisals = bits(scores)
        is_kept = surprisals <= jnp.maximum(search.ceiling, surprisals.min())
        kept = jnp.where(is_kept, scores, -jnp.inf)

        key = jax.random.fold_in(task.key, search.prefix.length[0])
        token = jax.random.categorical(key, kept)
        ceiling = search.ceiling - self.rate * (bits(kept)[token] - self.target)
        return Search(task.append(search.prefix, expansion, token[None]), ceiling)

    def done(self, task, search):
        return ~search.prefix.live[0]

    def finish(self, task, search):
        return task.hypotheses(search.prefix)._replace(model_calls=search.prefix.length[0])


def bits(scores):
    return -jax.nn.log_softmax(scores) / jnp.log(2)
