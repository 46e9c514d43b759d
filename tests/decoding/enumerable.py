"""A model small enough to list every output of, whose every prefix has its own distribution."""

import itertools

import jax
import numpy as np

from jaxgen import decoding

VOCAB, LENGTH, EOS = 5, 5, 0


def _step(table, source, code, token, position):
    """The state numbers the prefix, so a search that mixes up states gets wrong scores."""
    code = jax.numpy.where(position == 0, 0, code * (VOCAB - 1) + token)
    return table[source, code], code


def _init(table, source):
    return source, jax.numpy.int32(0)


def make_table(seed, sources, spread=1.5):
    prefixes = sum((VOCAB - 1) ** length for length in range(LENGTH))
    logits = np.random.default_rng(seed).normal(0, spread, (sources, prefixes, VOCAB))
    logits[:, :5, EOS] -= 3  # Otherwise the shortest outputs nearly always win.
    return (logits - np.logaddexp.reduce(logits, -1, keepdims=True)).astype("f")


def make_model(table):
    return decoding.FunctionModel(table, init=_init, step=_step, bos_id=0, eos_id=EOS)


def log_prob(rows, words):
    code, total = 0, 0.0
    for token in (*words, EOS):
        total += rows[code, token]
        code = code * (VOCAB - 1) + token
    return float(total)


def outputs(limit=LENGTH):
    """Every output, without its end token."""
    return [w for length in range(limit) for w in itertools.product(range(1, VOCAB), repeat=length)]


def words_of(found, row):
    return tuple(found.tokens[row, 0, : found.lengths[row, 0] - 1].tolist())
