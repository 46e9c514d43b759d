import copy
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import TokenAutomaton, stack
from jaxgen.decoding.driver import SourceBatch
from jaxgen.decoding.searches import astar
from tests.decoding.toys import EOS, Table, make_sources, outputs_of

SOURCES = make_sources(16)
ROWS = np.arange(len(SOURCES))
LIMITS = np.array([5] * 12 + [1, 2, 3, 4])
TABLE = Table(end_bias=-2)
ANYTHING = np.zeros((3, TABLE.vocab), int), np.zeros((3, TABLE.vocab))


def search(table=TABLE, automata=(ANYTHING,) * ROWS.size, model_weight=1, **settings):
    """Always with an automaton, so that the tests with and without constraints share a program."""
    settings.setdefault("budget", 30_000)
    each = [TokenAutomaton.from_table(t, eos_id=EOS, costs=c) for t, c in automata]
    processor = decoding.Automaton(tables=stack(each), model_weight=model_weight)
    decoder = decoding.AStar(
        max_length=5, processors=(processor,), width=2, frontier=64, seed_width=2, **settings
    )
    return jax.device_get(decoding.decode(decoder, table.model, SOURCES, limits=LIMITS))


def optima(table, alpha):
    return [table.ranked(SOURCES[row], LIMITS[row], alpha)[0] for row in ROWS]


def cost_of(tokens, targets, costs):
    state, total = 0, 0.0
    for token in tokens:
        state, total = targets[state, token], total + costs[state, token]
        if state < 0:
            return np.inf
    return total


@pytest.mark.parametrize("alpha", [0, 1, 0.6, -0.5])
def test_it_equals_brute_force(alpha):
    found = search(alpha=alpha)
    assert found.certified.all()
    assert not found.gap.any()
    for row, (tokens, score) in enumerate(optima(TABLE, alpha)):
        assert outputs_of(found, row) == [tokens]
        assert found.scores[row, 0] == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize(("alpha", "model_weight"), [(0, 1), (1, 1), (0, 0), (1, 0.5)])
def test_it_equals_brute_force_under_weighted_automata(alpha, model_weight):
    rng, shape = np.random.default_rng(1), ANYTHING[0].shape
    automata = [
        (
            np.where(rng.random(shape) < 0.4, -1, rng.integers(0, 3, shape)),
            rng.uniform(-0.3, 2, shape),
        )
        for _ in ROWS
    ]
    found = search(automata=automata, alpha=alpha, model_weight=model_weight)
    assert found.certified.all()
    assert 0 < (found.status == decoding.Status.EMPTY).sum() < ROWS.size
    for row in ROWS:
        scores = {
            tokens: (model_weight * log_prob - cost) / len(tokens) ** alpha
            for tokens, log_prob in TABLE.ranked(SOURCES[row], LIMITS[row])
            if (cost := cost_of(tokens, *automata[row])) < np.inf
        }
        assert outputs_of(found, row) == sorted(scores, key=scores.get)[-1:]
        best = max(scores.values(), default=-np.inf)
        assert found.scores[row, 0] == pytest.approx(best, abs=1e-5)


def test_children_that_tie_are_all_tried():
    table = Table(end_bias=-2)
    table.logits[:, np.arange(table.vocab) != EOS] = 0
    found = search(table, alpha=1)
    assert found.certified.all()
    assert found.scores[:, 0] == pytest.approx([score for _, score in optima(table, 1)], abs=1e-5)


def test_out_of_budget_it_keeps_its_seed_and_the_gap_covers_the_optimum():
    optimum = np.array([score for _, score in optima(TABLE, 1)])
    seed = decoding.decode(
        decoding.Beam(width=2, max_length=5), TABLE.model, SOURCES, limits=LIMITS
    )
    assert (seed.scores[:, 0] < optimum - 0.01).any()
    for budget in 1, 6, 20:
        found = search(alpha=1, budget=budget)
        assert not found.certified.all()
        assert ((found.gap == 0) == found.certified).all()
        assert (found.scores[:, 0] + found.gap >= optimum - 1e-5).all()
        assert (found.scores >= seed.scores - 1e-5).all()


@pytest.mark.slow
def test_a_frontier_that_overflows_gives_no_false_certificate():
    table, words = Table(vocab=40, sharpness=0.5, end_bias=-2), (5, 33, 37)
    table.logits[:, np.setdiff1d(np.arange(40), [EOS, *words])] = -np.inf
    sources, limits = SOURCES[:6], [3, 3, 3, 7, 7, 7]
    decoder = decoding.AStar(max_length=7, width=1, frontier=4, seeds=(decoding.Greedy(),))
    found = jax.device_get(decoding.decode(decoder, table.model, sources, limits=limits, slots=4))
    assert found.certified.tolist() == [True] * 3 + [False] * 3
    assert (found.model_calls < astar.default_budget(table.model)).all()
    for row, source in enumerate(sources):
        bodies = (y for n in range(limits[row]) for y in itertools.product(words, repeat=n))
        optimum = max(table.log_prob(source, (*y, EOS)) / (len(y) + 1) for y in bodies)
        assert -1e-5 < optimum - found.scores[row, 0] < found.gap[row] + 1e-5


@pytest.mark.slow
def test_it_equals_brute_force_with_every_term():
    terms = (
        decoding.WordReward(reward=0.7),
        decoding.Coverage(weight=0.3),
        decoding.SquaredSurprisal(weight=0.1),
    )
    found = search(alpha=0.6, length_penalty="gnmt", terms=terms)

    def score(source, tokens):
        steps = TABLE.token_log_probs(source, tokens)
        coverage = np.log(np.minimum(TABLE.attention(source, tokens).sum(0), 1)).sum()
        penalty = ((5 + len(tokens)) / 6) ** 0.6
        return (steps - 0.1 * steps**2).sum() / penalty + 0.7 * len(tokens) + 0.3 * coverage

    assert found.certified.all()
    best = [max(score(SOURCES[row], y) for y in TABLE.outputs(LIMITS[row])) for row in ROWS]
    assert found.scores[:, 0] == pytest.approx(best, abs=1e-4)


@pytest.mark.slow
def test_a_heuristic_saves_model_calls_and_changes_no_result():
    table = Table(end_bias=-2)
    table.logits[:, EOS] = table.logits.max(axis=1) - 4

    def the_end_token_costs_at_least_4(task, prefixes):
        return jnp.full(prefixes.length.shape, -4.0)

    plain = search(table, alpha=0.6)
    guided = search(table, alpha=0.6, heuristic=the_end_token_costs_at_least_4)
    assert guided.certified.all()
    assert (guided.tokens == plain.tokens).all()
    assert guided.model_calls.sum() < plain.model_calls.sum()


def test_a_large_model_gets_a_smaller_budget_unless_one_is_given(monkeypatch):
    def budget(weights, **settings):
        model = copy.copy(TABLE.model)
        vars(model)["params"] = jax.ShapeDtypeStruct((weights,), "f")
        decoder = decoding.AStar(max_length=5, **settings)
        return decoder.run(SourceBatch(model=model, sources=SOURCES, ids=ROWS, limits=LIMITS))

    monkeypatch.setattr(astar, "drive", lambda fitted, *_: fitted.budget)
    monkeypatch.setattr(decoding.AStar, "best_seed", lambda *_: None)
    assert [budget(1000), budget(40_000_000), budget(10**10)] == [30_000, 3_800, 100]
    assert budget(40_000_000, budget=9_000) == 9_000


def test_a_frontier_too_small_for_the_width_is_refused():
    with pytest.raises(ValueError, match="frontier of at least"):
        decoding.AStar(width=64, frontier=64)


def test_a_frontier_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="over the limit of 4 GB"):
        decoding.decode(decoding.AStar(frontier=2**20, max_length=2048), TABLE.model, SOURCES)


def heavy_model(megabytes):
    def init(params, source):
        return None, jnp.zeros(megabytes * 2**18)

    def step(params, memory, state, token, position):
        return state[:5], state.at[position].set(token)

    return decoding.FunctionModel(None, init=init, step=step, bos_id=1, eos_id=EOS)


@pytest.mark.contract
@pytest.mark.parametrize("megabytes", [36, 3])
def test_the_default_frontier_fits_in_about_a_gigabyte(megabytes):
    """At 36 MB a hypothesis, as for t5-small on a news article, 512 of them would take 18 GB."""
    decoder, model = decoding.AStar(max_length=8, seed_width=1), heavy_model(megabytes)
    search = jax.jit(lambda sources: decoding.decode(decoder, model, sources))
    needed = search.lower(SOURCES[:2]).compile().memory_analysis().temp_size_in_bytes
    assert 0.5 < needed / 2**30 < 1.5


@pytest.mark.contract
def test_it_equals_brute_force_with_two_end_tokens():
    table = Table(end_bias=-2, ends=(EOS, 4))
    decoder = decoding.AStar(max_length=5, width=2, seeds=(decoding.Greedy(),))
    found = jax.device_get(decoding.decode(decoder, table.model, SOURCES, limits=LIMITS))
    assert found.certified.all()
    assert [outputs_of(found, row)[0] for row in ROWS] == [y for y, _ in optima(table, 1)]
