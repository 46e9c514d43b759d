import jax
import numpy as np
import pytest

from jaxgen import decoding
from tests.decoding.enumerable import LENGTH, VOCAB, log_prob, make_model, make_table, words_of

SOURCES = np.arange(150)
TABLE = make_table(3, SOURCES.size)


def neighbours(words):
    for place in range(len(words) + 1):
        before, after = words[:place], words[place:]
        for word in range(1, VOCAB):
            yield "insert", (*before, word, *after)
            if after:
                yield "substitute", (*before, word, *after[1:])
        if after:
            yield "delete", before + after[1:]
        if len(after) > 1:
            yield "swap", (*before, after[1], after[0], *after[2:])


def climb(row, words, alpha, moves, kinds):
    def score(words):
        return log_prob(TABLE[row], words) / (len(words) + 1) ** alpha

    for _ in range(moves):
        best, kind, other = max((score(w), k, w) for k, w in neighbours(words) if len(w) < LENGTH)
        if best > score(words):
            words = other
            kinds.add(kind)
    return words, score(words)


def test_it_makes_the_same_moves_as_a_plain_python_climb():
    model, kinds = make_model(TABLE), set()
    # A poor start, from a decoder that ranks by something else.
    seed = decoding.Greedy(max_length=LENGTH, processors=(decoding.BannedTokens([1, 2]),))
    starts = jax.device_get(decoding.decode(seed, model, SOURCES))
    for alpha, moves in (0, 1), (1, 1), (0, 9), (1, 9):
        decoder = decoding.HillClimb(
            max_length=LENGTH, candidates=VOCAB, seeds=(seed,), alpha=alpha, moves=moves
        )
        found = jax.device_get(decoding.decode(decoder, model, SOURCES, slots=8))
        for row in SOURCES:
            words, score = climb(row, words_of(starts, row), alpha, moves, kinds)
            assert words_of(found, row) == words
            assert found.scores[row, 0] == pytest.approx(score, abs=1e-5)
    assert kinds == {"substitute", "insert", "delete", "swap"}
