import dataclasses

import jax
import numpy as np
import pytest

from jaxgen import decoding
from tests.decoding.toys import Table, make_sources, outputs_of

TABLE = Table(vocab=4, end_bias=1.0)
SOURCES = make_sources(12)
LIMIT = 5


def make_beam(alpha, reward, coverage, surprisal, **settings):
    """Wide enough to prune nothing, so only an unsound bound can lose the best output."""
    terms = (
        decoding.WordReward(reward=reward),
        decoding.Coverage(weight=coverage),
        decoding.SquaredSurprisal(weight=surprisal),
    )
    return decoding.Beam(width=108, alpha=alpha, terms=terms, max_length=LIMIT, **settings)


def plain_score(source, tokens, alpha, reward, coverage, surprisal):
    steps = TABLE.token_log_probs(source, tokens)
    total = (steps - surprisal * steps**2).sum()
    covered = np.log(np.minimum(TABLE.attention(source, tokens).sum(axis=0), 1)).sum()
    return total / ((5 + len(tokens)) / 6) ** alpha + reward * len(tokens) + coverage * covered


@pytest.mark.parametrize(
    "weights",
    [(2, 0, 0, 0), (0, 1.2, 0, 0), (1, -0.5, 0, 0), (0, 0, 0.8, 0), (0, 0, 0, 0.5), (1, 1, 1, 1)],
)
def test_each_objective_finds_its_optimum_and_stops_early(weights):
    beam = make_beam(*weights, length_penalty="gnmt")
    found = jax.device_get(decoding.decode(beam, TABLE.model, SOURCES))
    for row, source in enumerate(SOURCES):
        score, best = max((plain_score(source, y, *weights), y) for y in TABLE.outputs(LIMIT))
        assert outputs_of(found, row) == [best]
        assert found.scores[row, 0] == pytest.approx(score, abs=1e-4)
        assert found.log_probs[row, 0] == pytest.approx(TABLE.log_prob(source, best), abs=1e-4)
    assert found.model_calls.min() < len(TABLE.outputs(LIMIT))


class LateBonus(decoding.Processor):
    """Raises scores at the last step only, and does not say so."""

    def apply(self, memory, state, history, scores):
        return scores + 20.0 * (history.length == LIMIT - 1), state


class DeclaredBonus(LateBonus):
    max_gain = 20.0


@pytest.mark.parametrize(
    "bonus", [LateBonus(), pytest.param(DeclaredBonus(), marks=pytest.mark.slow)]
)
def test_a_processor_that_raises_scores_holds_off_the_stop(bonus):
    beam = decoding.Beam(width=2, alpha=0, stop="bound", max_length=LIMIT, processors=(bonus,))
    assert (decoding.decode(beam, TABLE.model, SOURCES).lengths == LIMIT).all()


@pytest.mark.slow
def test_stop_at_the_limit_takes_more_steps_to_the_outputs_of_the_bound():
    beam = decoding.Beam(width=2, max_length=12, stop="bound")
    early = decoding.decode(beam, TABLE.model, SOURCES)
    late = decoding.decode(dataclasses.replace(beam, stop="limit"), TABLE.model, SOURCES)
    np.testing.assert_array_equal(early.tokens, late.tokens)
    assert np.sum(early.model_calls) < np.sum(late.model_calls) == len(SOURCES) * (1 + 2 * 11)


def test_coverage_refuses_a_model_without_attention():
    model = TABLE.model
    blind = decoding.FunctionModel(
        model.params, init=model.init_function, step=model.step_function, bos_id=1, eos_id=2
    )
    with pytest.raises(ValueError, match="need a model with attention"):
        decoding.decode(make_beam(1, 0, 1, 0), blind, SOURCES)
