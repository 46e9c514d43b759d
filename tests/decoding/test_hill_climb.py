import jax
import pytest

from jaxgen import decoding
from tests.decoding.toys import EOS, Table, make_sources, outputs_of

LENGTH = 6
SOURCES = make_sources(40)
TABLE = Table(end_bias=-1)
WORDS = [token for token in range(TABLE.vocab) if token != EOS]


def neighbours(tokens):
    for place in range(len(tokens)):
        before, after = tokens[:place], tokens[place:]
        for word in WORDS:
            yield "insert", (*before, word, *after)
            if len(after) > 1:
                yield "substitute", (*before, word, *after[1:])
        if len(after) > 1:
            yield "delete", before + after[1:]
        if len(after) > 2:
            yield "swap", (*before, after[1], after[0], *after[2:])


def climb(source, tokens, alpha, moves, kinds):
    def score(tokens):
        return TABLE.log_prob(source, tokens) / len(tokens) ** alpha

    for _ in range(moves):
        best, kind, other = max((score(y), k, y) for k, y in neighbours(tokens) if len(y) <= LENGTH)
        if best <= score(tokens):
            break
        tokens = other
        kinds.add(kind)
    return tokens, score(tokens)


@pytest.mark.contract
def test_it_makes_the_same_moves_as_a_plain_python_climb():
    poor_start = decoding.Greedy(max_length=LENGTH, processors=(decoding.BannedTokens([0, 1]),))
    starts, kinds = jax.device_get(decoding.decode(poor_start, TABLE.model, SOURCES)), set()
    for alpha, moves in (0, 1), (1, 1), (0, 9), (1, 9):
        decoder = decoding.HillClimb(
            max_length=LENGTH, candidates=TABLE.vocab, seeds=(poor_start,), alpha=alpha, moves=moves
        )
        found = jax.device_get(decoding.decode(decoder, TABLE.model, SOURCES))
        for row, source in enumerate(SOURCES):
            tokens, score = climb(source, *outputs_of(starts, row), alpha, moves, kinds)
            assert outputs_of(found, row) == [tokens]
            assert found.scores[row, 0] == pytest.approx(score, abs=1e-5)
    assert kinds == {"substitute", "insert", "delete", "swap"}
