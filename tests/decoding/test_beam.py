import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.decoding import Beam, Fate, Status
from tests.decoding import plain_beams
from tests.decoding.toys import EOS, Table, assert_same, make_sources, outputs_of

TABLE = Table(vocab=7, end_bias=0.3)
SOURCES = make_sources(60)
LIMITS = np.arange(60) % 8 + 1
SETTINGS = {"max_length": 8, "processors": (decoding.BannedTokens([0]),)}


def decode(decoder):
    decoder = dataclasses.replace(decoder, **SETTINGS)
    return jax.device_get(decoding.decode(decoder, TABLE.model, SOURCES, limits=LIMITS))


def next_scores(source):
    return lambda prefix: np.append(-np.inf, TABLE.next(source, prefix)[1:])


def assert_outputs(found, row, expected):
    assert outputs_of(found, row) == [tokens for tokens, _ in expected]
    scores = [score for _, score in expected]
    np.testing.assert_allclose(found.scores[row][: len(scores)], scores, atol=1e-4)


def test_the_worked_example_where_greedy_search_loses():
    a, b, end, start = range(4)
    after = np.log([[0.3, 0.4, 0.3], [0.1, 0.8, 0.1], [1, 1, 1], [0.5, 0.4, 0.1]])

    def step(after, memory, state, token, position):
        return jnp.where(position < 2, after[token], jnp.log(jnp.array([0, 0, 1]))), state

    model = decoding.FunctionModel(
        after, init=lambda *_: (None, None), step=step, bos_id=start, eos_id=end
    )
    for decoder, tokens, probability in [
        (decoding.Greedy(max_length=3), (a, b, end), 0.2),
        (Beam(width=2, max_length=3), (b, b, end), 0.32),
    ]:
        found = decoding.decode(decoder, model, np.zeros(1))
        assert outputs_of(found, 0) == [tokens]
        assert np.exp(found.log_probs.item()) == pytest.approx(probability)
        assert found.status.item() == Status.FINISHED


@pytest.mark.parametrize("alpha", [0, 0.6, 1, 2, -0.5])
def test_a_wide_beam_is_brute_force_and_invents_nothing(alpha):
    table = Table(vocab=4)
    beam = Beam(width=48, n_best=48, alpha=alpha, max_length=4)
    found = jax.device_get(decoding.decode(beam, table.model, SOURCES[:4]))
    for row, source in enumerate(SOURCES[:4]):
        assert_outputs(found, row, table.ranked(source, 4, alpha))
    assert (found.status[:, 1 + 3 + 9 + 27 :] == Status.EMPTY).all()


@pytest.mark.parametrize(
    ("settings", "plain_settings"),
    [
        ({"rule": "default"}, {}),
        ({"rule": "default", "n_best": 1}, {}),
        ({"rule": "shrinking"}, {}),
        ({"rule": "t5x"}, {}),
        ({"rule": "transformers"}, {}),
        pytest.param(
            {"rule": "transformers", "stop": "finished"},
            {"early_stopping": True},
            marks=pytest.mark.slow,
        ),
        ({"rule": "fairseq"}, {}),
        ({"rule": "ctranslate2"}, {}),
        ({"rule": "ctranslate2", "patience": 1.5}, {"patience": 1.5}),
        pytest.param(
            {"rule": "transformers", "stop": "bound"},
            {"early_stopping": "never"},
            marks=pytest.mark.slow,
        ),
    ],
    ids=str,
)
def test_each_rule_matches_its_plain_statement(settings, plain_settings):
    plain = functools.partial(getattr(plain_beams, settings["rule"]), **plain_settings)
    for alpha in (0, 0.6, 1.5):
        beam = Beam(**{"width": 3, "n_best": 3, "alpha": alpha} | settings)
        found = decode(beam)
        for row, (source, limit) in enumerate(zip(SOURCES, LIMITS, strict=True)):
            assert_outputs(found, row, plain(next_scores(source), 3, limit, alpha)[: beam.n_best])


def test_rules_bring_their_own_defaults_and_no_others():
    assert (Beam().alpha, Beam().stop) == (1, "bound")
    assert (Beam(rule="t5x").alpha, Beam(rule="t5x").length_penalty) == (0.6, "gnmt")
    assert Beam(rule="t5x", alpha=0).alpha == 0


def test_status_tells_an_end_that_was_forced_from_one_that_was_chosen():
    found = decode(Beam(width=3, n_best=3))
    seen = set()
    for row, limit in enumerate(LIMITS):
        for tokens, status in zip(outputs_of(found, row), found.status[row], strict=False):
            forced = len(tokens) == limit and TABLE.next(SOURCES[row], tokens[:-1]).argmax() != EOS
            assert status == (Status.TRUNCATED if forced else Status.FINISHED)
            seen.add((len(tokens) == limit, forced))
    assert len(seen) == 3


@pytest.mark.parametrize(
    "rule", ["default", *(pytest.param(r, marks=pytest.mark.slow) for r in ("t5x", "transformers"))]
)
def test_one_search_serves_every_length_penalty(rule):
    alphas, beam = [0, 0.6, 1, 2], Beam(width=3, n_best=3, rule=rule)
    shared = decode(decoding.BeamAlphas(beam=beam, alphas=alphas))
    for column, alpha in enumerate(alphas):
        alone = decode(dataclasses.replace(beam, alpha=alpha))
        assert_same(jax.tree.map(lambda leaf, column=column: leaf[:, column], shared), alone)
    assert len(set(shared.model_calls.sum(axis=0))) > 1


def test_the_trace_is_the_search():
    beam = Beam(width=3, n_best=3)
    traced = decode(decoding.BeamTrace(beam=beam))
    assert_same(traced.hypotheses, decode(beam))
    for row, source in enumerate(SOURCES):
        parents, tokens, log_probs, _, _, fates = (field[row] for field in traced.steps)
        prefixes, live, finished = {-1: ()}, [((), 0.0)], set()
        for step in range(traced.step_count[row]):
            must_end = step + 1 == LIMITS[row]
            top = plain_beams.extensions(next_scores(source), live, 6, must_end)
            live = plain_beams.unended(top)[:3]
            (ranks,) = np.nonzero(fates[step] != Fate.NONE)
            prefixes = {n: (*prefixes[parents[step, n]], tokens[step, n]) for n in ranks}
            assert list(prefixes.values()) == [prefix for prefix, _ in top]
            np.testing.assert_allclose(log_probs[step, ranks], [s for _, s in top], atol=1e-4)
            kept = [prefixes[n] for n in ranks if fates[step, n] == Fate.KEPT]
            assert kept == [prefix for prefix, _ in live]
            finished |= {prefixes[n] for n in ranks if fates[step, n] == Fate.FINISHED}
        assert finished >= set(outputs_of(traced.hypotheses, row))


@pytest.mark.parametrize("diversity", [0, 0.7, 50])
def test_diverse_beam_matches_its_plain_statement(diversity):
    found = decode(decoding.DiverseBeam(width=6, groups=3, n_best=3, diversity=diversity))
    for row, (source, limit) in enumerate(zip(SOURCES, LIMITS, strict=True)):
        groups = plain_beams.diverse(next_scores(source), 2, limit, 1, 3, diversity)
        firsts, seconds = ([group[n] for group in groups if group[n:]] for n in (0, 1))
        in_turn = dict(plain_beams.best_first(firsts) + plain_beams.best_first(seconds))
        assert_outputs(found, row, plain_beams.best_first(list(in_turn.items())[:3]))
