import collections
import dataclasses
import functools

import jax
import numpy as np
import pytest

import jaxgen
from jaxgen import decoding
from jaxgen.decoding import Beam, Fate, Status
from tests.decoding import plain_beams, toys
from tests.decoding.toys import BOS, EOS, Table, assert_same, bigram_model, make_sources, outputs_of

WORD, LOOP = 3, 4
RULES = "t5x", "transformers", "ctranslate2"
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
    (a, b, end), model = range(3), toys.worked_example()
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
        ({"rule": "default", "stop": "bound"}, {"stops": False}),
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


@pytest.mark.parametrize(
    ("decoder", "loops"),
    [
        (Beam(width=2), False),
        (Beam(width=2, stop="bound"), True),
        *(
            pytest.param(decoder, False, marks=pytest.mark.slow)
            for decoder in (
                Beam(width=2, n_best=2),
                decoding.DiverseBeam(width=4, groups=2, diversity=0.1),
                decoding.HillClimb(seed_width=2),
                decoding.MBR(sampler=Beam(width=2)),
            )
        ),
    ],
)
def test_a_cheap_loop_is_not_given_the_time_to_win(decoder, loops):
    """A word and the end cost 0.3 each. A loop costs 2 to enter, 5 to leave and 0.01 a turn."""
    after = np.zeros((8, 8))  # The next test's shapes, so that the two share a program.
    after[:, [0, EOS, WORD, LOOP]] = 0.02, 0.7, 0.27, 0.01
    after[BOS, :5] = 0.04, 0, 0.06, 0.8, 0.1
    after[LOOP, :5] = 0.002, 0, 0.006, 0.002, 0.99
    decoder = dataclasses.replace(decoder, max_length=60)
    (best, *_) = outputs_of(decoding.decode(decoder, bigram_model(after), np.zeros(1)), 0)
    assert best.count(LOOP) > 50 if loops else best == (WORD, EOS)


def test_the_default_waits_for_a_live_hypothesis_that_is_ahead():
    """Poor outputs end at every step, while the best one needs five tokens."""
    after = 0.9 * np.eye(8, k=1)
    after[BOS], after[7] = 0.9 * np.eye(8)[3], 0.9 * np.eye(8)[EOS]
    after[:, EOS] += 0.1
    for stop, expected in (None, (3, 4, 5, 6, 7, EOS)), ("finished", (3, EOS)):
        beam = Beam(width=2, stop=stop, max_length=60)
        found = decoding.decode(beam, bigram_model(after), np.zeros(1))
        assert outputs_of(found, 0) == [expected]


def test_rules_bring_their_own_defaults_and_no_others():
    assert (Beam().alpha, Beam().stop) == (1, "unbeaten")
    assert Beam(rule="t5x").stop == Beam(rule="shrinking").stop == "bound"
    assert (Beam(rule="t5x").alpha, Beam(rule="t5x").length_penalty) == (0.6, "gnmt")
    assert Beam(rule="t5x", alpha=0).alpha == 0


def test_a_minimum_length_of_ones_own_replaces_the_rules():
    own = Beam(rule="fairseq", processors=(decoding.MinLength(length=0),))
    assert own.with_min_length() == own
    assert Beam(rule="fairseq").with_min_length().processors == (decoding.MinLength(length=1),)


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
    "rule", ["default", *(pytest.param(r, marks=pytest.mark.slow) for r in RULES)]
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


@pytest.mark.slow
def test_flan_t5_small_does_not_loop_on_short_questions(public_data):
    questions = (public_data.parent / "inputs" / "questions.txt").read_text().splitlines()
    generator = jaxgen.load("hf:google/flan-t5-small")

    def loops(decoder):
        """The outputs in which some four tokens come three times."""
        found = (best.tokens for best, *_ in generator.stream(questions, decoder))
        runs = (collections.Counter(zip(y, y[1:], y[2:], y[3:], strict=False)) for y in found)
        return sum(max(counts.values(), default=0) >= 3 for counts in runs)

    assert loops(None) == 0
    assert loops(Beam(stop="bound")) >= 5
