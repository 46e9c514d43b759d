import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import TokenAutomaton, stack
from tests.decoding.enumerable import (
    EOS,
    LENGTH,
    VOCAB,
    log_prob,
    make_model,
    make_table,
    outputs,
    words_of,
)

SOURCES = np.arange(24)
LIMITS = np.where(SOURCES < 18, LENGTH, SOURCES % LENGTH + 1)
TABLE = make_table(0, SOURCES.size)
ANYTHING = np.zeros((3, VOCAB), int), np.zeros((3, VOCAB))


def search(table=TABLE, automata=(ANYTHING,) * SOURCES.size, model_weight=1, **settings):
    """Always with an automaton, so that the tests with and without one share a program."""
    each = [TokenAutomaton.from_table(t, eos_id=EOS, costs=c) for t, c in automata]
    processor = decoding.Automaton(tables=stack(each), model_weight=model_weight)
    settings = {"width": 2, "frontier": 32, "seeds": (decoding.Greedy(),)} | settings
    decoder = decoding.AStar(max_length=LENGTH, processors=(processor,), **settings)
    return jax.device_get(
        decoding.decode(decoder, make_model(table), SOURCES, limits=LIMITS, slots=4)
    )


def cost_of(words, targets, costs):
    state, total = 0, 0.0
    for token in (*words, EOS):
        state, total = targets[state, token], total + costs[state, token]
        if state < 0:
            return np.inf
    return total


def brute_force(row, alpha, automaton=ANYTHING, model_weight=1, table=TABLE):
    def score(words):
        total = model_weight * log_prob(table[row], words) - cost_of(words, *automaton)
        return total / (len(words) + 1) ** alpha

    return max((score(words), words) for words in outputs(LIMITS[row]))


@pytest.mark.parametrize("alpha", [0, 0.6, 1, -0.5])
def test_it_equals_brute_force(alpha):
    found = search(alpha=alpha)
    assert found.certified.all()
    assert not found.gap.any()
    for row in SOURCES:
        score, words = brute_force(row, alpha)
        assert words_of(found, row) == words
        assert found.scores[row, 0] == pytest.approx(score, abs=1e-5)
        assert found.log_probs[row, 0] == pytest.approx(log_prob(TABLE[row], words), abs=1e-5)


@pytest.mark.parametrize(("alpha", "model_weight"), [(0, 1), (1, 1), (0, 0), (1, 0.5)])
def test_it_equals_brute_force_under_weighted_automata(alpha, model_weight):
    rng = np.random.default_rng(1)
    automata = [ANYTHING] * SOURCES.size
    for row in SOURCES:
        targets = np.where(rng.random((3, VOCAB)) < 0.4, -1, rng.integers(0, 3, (3, VOCAB)))
        automata[row] = targets, rng.uniform(-0.3, 2, targets.shape)
    found = search(automata=automata, alpha=alpha, model_weight=model_weight)
    best = [brute_force(row, alpha, automata[row], model_weight) for row in SOURCES]
    possible = np.array([score > -np.inf for score, _ in best])
    assert 0 < possible.sum() < SOURCES.size
    assert found.certified.all()
    assert ((found.status[:, 0] != decoding.Status.EMPTY) == possible).all()
    assert found.scores[:, 0] == pytest.approx([score for score, _ in best], abs=1e-5)
    for row in SOURCES[possible]:
        assert cost_of(words_of(found, row), *automata[row]) < np.inf


def test_children_that_tie_are_each_taken_once():
    table = np.full_like(TABLE, np.log(0.25))
    table[:, :85, EOS], table[:, 85:] = -np.inf, np.log(0.2)
    table[:, -1] = np.log([0.6, 0.1, 0.1, 0.1, 0.1])
    found = search(table, alpha=0)
    assert found.certified[:18].all()
    assert {words_of(found, row) for row in range(18)} == {(4, 4, 4, 4)}


@pytest.mark.parametrize("budget", [1, 6, 20])
def test_out_of_budget_the_gap_covers_the_optimum(budget):
    found = search(alpha=1, budget=budget)
    optimum = np.array([brute_force(row, 1)[0] for row in SOURCES])
    assert not found.certified.all()
    assert ((found.gap == 0) == found.certified).all()
    assert (found.scores[:, 0] + found.gap >= optimum - 1e-5).all()


def test_a_frontier_that_overflows_voids_the_certificate_but_keeps_the_seed():
    table = make_table(2, SOURCES.size, spread=0.5)
    found = search(table, alpha=1, frontier=8, seeds=(), seed_width=3)
    beam = decoding.Beam(width=3, max_length=LENGTH)
    seed = decoding.decode(beam, make_model(table), SOURCES, limits=LIMITS)
    optimum = np.array([brute_force(row, 1, table=table)[0] for row in SOURCES])
    assert not found.certified.all()
    assert (found.scores[:, 0] + found.gap >= optimum - 1e-5).all()
    assert (found.scores >= seed.scores - 1e-5).all()


def test_a_heuristic_saves_model_calls_and_changes_no_result():
    def ending_costs_something(task, prefixes):
        cheapest_end = task.model.params[task.encoded.memory, :, EOS].max()
        return jnp.full(prefixes.length.shape, cheapest_end)

    table = TABLE.copy()
    table[..., EOS] = np.minimum(table[..., EOS], -3)
    table -= np.logaddexp.reduce(table, -1, keepdims=True)
    plain = search(table, alpha=0)
    guided = search(table, alpha=0, heuristic=ending_costs_something)
    assert guided.certified.all()
    assert (guided.tokens == plain.tokens).all()
    assert guided.model_calls.sum() < plain.model_calls.sum()


def test_a_frontier_too_small_for_the_width_is_refused():
    with pytest.raises(ValueError, match="frontier of at least"):
        decoding.AStar(width=64, frontier=64)
