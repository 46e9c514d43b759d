import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen import decoding
from tests.decoding import toys
from tests.decoding.toys import EOS, Table, make_sources, outputs_of

SCORES = np.log([0.1, 0.2, 0.3, 0.15, 0.25]).astype(np.float32)
PREFIXES = st.lists(st.sampled_from([0, 3, 4]), max_size=9)


@jax.jit
def _apply(processor, tokens, length, limit):
    history = decoding.History(tokens, length, tokens[length - 1], limit, EOS)
    return processor.apply(None, None, history, SCORES)[0]


def apply(processor, prefix, limit=10):
    tokens = np.array([*prefix, *[0] * (10 - len(prefix))], np.int32)
    return np.asarray(_apply(processor, tokens, len(prefix), limit))


def forbidden(*arguments):
    return set(np.flatnonzero(apply(*arguments) == -np.inf))


@given(PREFIXES, st.integers(1, 3))
def test_no_repeated_ngrams(prefix, size):
    def repeats(tokens):
        ngrams = [tokens[n : n + size] for n in range(len(tokens) - size + 1)]
        return bool(ngrams) and ngrams[-1] in ngrams[:-1]

    expected = {token for token in range(5) if repeats([*prefix, token])}
    assert forbidden(decoding.NoRepeatedNgrams(size=size), prefix) == expected


@given(PREFIXES)
def test_repetition_penalty(prefix):
    expected = [score * (1.5 if token in prefix else 1) for token, score in enumerate(SCORES)]
    assert apply(decoding.RepetitionPenalty(penalty=1.5), prefix) == pytest.approx(expected)


def test_contrastive_decoding_on_a_worked_example():
    weaker = toys.bigram_model([[0.01, 0.4, 0.25, 0.04, 0.3]] * 5)
    contrast = decoding.Contrastive(model=weaker, weight=1, plausibility=0.4)
    assert np.exp(apply(contrast, [3])) == pytest.approx([0, 0.5, 1.2, 3.75, 0.25 / 0.3], 1e-5)


def test_min_length_counts_tokens_before_the_end_and_yields_to_the_limit():
    two = decoding.MinLength(length=2)
    assert forbidden(two, [3]) == {EOS}
    assert forbidden(two, [3, 3]) == forbidden(two, [3], 2) == set()


def test_banned_tokens():
    assert forbidden(decoding.BannedTokens([4, 0]), []) == {0, 4}
    assert forbidden(decoding.BannedTokens([]), []) == set()


@pytest.mark.slow
def test_each_example_has_its_own_prefix_and_second_model_source():
    table, other, sources, other_sources = Table(), Table(1), make_sources(3), make_sources(3, 1)
    prefixes = [[4, 3], [0, -1], [-1, -1]]
    fusion = decoding.ShallowFusion(model=other.model, weight=0.7, sources=other_sources)
    processors = decoding.ForcedPrefix(prefixes), fusion
    beam = decoding.Beam(width=80, alpha=0, max_length=4, processors=processors)
    found = jax.device_get(decoding.decode(beam, table.model, sources, slots=2))
    for row, prefix in enumerate([(4, 3), (0,), ()]):
        score, best = max(
            (table.log_prob(sources[row], y) + 0.7 * other.log_prob(other_sources[row], y), y)
            for y in table.outputs(4)
            if y[: len(prefix)] == prefix
        )
        assert outputs_of(found, row) == [best]
        assert found.scores[row, 0] == pytest.approx(score, abs=1e-4)
    with pytest.raises(ValueError, match="3 rows for 2 sources"):
        decoding.decode(beam, table.model, sources[:2])


@pytest.mark.parametrize("mean", ["arithmetic", "geometric"])
def test_an_ensemble_averages_distributions(mean):
    tables, source, tokens = [Table(0), Table(1)], make_sources(1), (4, 0, EOS)
    ensemble = decoding.Ensemble([table.model for table in tables], mean=mean)
    found = decoding.score(ensemble, source, [tokens], [3])
    for n, token in enumerate(tokens):
        first, second = (np.exp(table.next(source[0], tokens[:n])) for table in tables)
        p = first + second if mean == "arithmetic" else np.sqrt(first * second)
        assert np.exp(found)[0, n] == pytest.approx(p[token] / p.sum(), abs=1e-6)


def test_models_that_do_not_fit_together_are_refused():
    ensemble = decoding.Ensemble([Table(vocab=5).model, Table(vocab=6).model])
    with pytest.raises(ValueError, match=r"share a vocabulary.*\[5, 6\]"):
        decoding.decode(decoding.Greedy(max_length=2), ensemble, make_sources(1))
    other = decoding.FunctionModel(None, init=None, step=None, bos_id=0, eos_id=2)
    with pytest.raises(ValueError, match="same bos_id and eos_id"):
        decoding.Ensemble([Table().model, other])
