import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxgen import metrics
from jaxgen.errors import InputError
from jaxgen.metrics.significance import TESTS, compare, compare_over_seeds, holm

BLEU, WER = metrics.get("bleu"), metrics.get("wer")


@pytest.fixture(scope="module")
def population():
    """BLEU statistics of two equally good systems on segments of varied length and difficulty."""
    random = np.random.default_rng(0)
    references = [random.integers(50, size=random.integers(5, 25)) for _ in range(1000)]
    error_rates = random.uniform(0, 0.6, len(references))
    scorer = BLEU.against([[" ".join(f"w{word}" for word in words)] for words in references])

    def system():
        return [
            " ".join("x" if random.random() < rate else f"w{word}" for word in words)
            for words, rate in zip(references, error_rates, strict=True)
        ]

    first, second = scorer.statistics(system()), scorer.statistics(system())
    # With each pair present in both orders, the two systems' true scores are exactly equal.
    return np.stack([np.concatenate([first, second]), np.concatenate([second, first])])


@pytest.mark.parametrize("test", TESTS)
def test_intervals_cover_and_tests_reject_at_their_stated_rates(population, test):
    truth = BLEU.score(population[0].sum(0))
    random = np.random.default_rng(1)
    trials = [
        compare(
            BLEU, population[:, random.integers(2000, size=150)], test=test, resamples=299, seed=i
        )[1]
        for i in range(600)
    ]
    # Each margin is three standard errors of a share of 600 trials.
    assert np.mean([t.low <= truth <= t.high for t in trials]) == pytest.approx(0.95, abs=0.027)
    assert np.mean([t.p_value <= 0.05 for t in trials]) == pytest.approx(0.05, abs=0.027)
    assert np.mean([t.p_value <= 0.5 for t in trials]) == pytest.approx(0.5, abs=0.061)


def false_positives(population, segments, trials, **settings):
    random = np.random.default_rng(2)
    sets = (population[:, random.integers(2000, size=segments)] for _ in range(trials))
    found = (compare(BLEU, each, seed=i, **settings)[1] for i, each in enumerate(sets))
    return np.mean([estimate.p_value <= 0.05 for estimate in found])


@pytest.mark.parametrize("segments", [3, 10])
def test_the_default_test_holds_on_few_segments(population, segments):
    # The margin is three standard errors.
    assert false_positives(population, segments, 500, resamples=199) < 0.05 + 0.03


@pytest.mark.slow
@pytest.mark.parametrize("segments", [3, 5, 10, 20, 50, 100])
def test_false_positives_by_size(population, segments):
    """With `-s` it prints the rates."""
    rates = {
        test: false_positives(population, segments, 2000, test=test, resamples=399)
        for test in TESTS
    }
    print(segments, rates)
    assert rates["randomization"] < 0.065
    assert rates["bootstrap"] > 0.065 or segments > 10


def test_sixty_systems_can_differ_from_the_baseline():
    right, wrong = np.tile([0.0, 1], (30, 1)), np.ones((30, 2))
    assert compare(WER, [right, wrong, *[right] * 58])[1].p_holm < 0.05


@pytest.mark.parametrize("test", TESTS)
def test_a_real_difference_is_found_in_either_direction(population, test):
    better, worse = population[:, :200].copy()
    worse[:, 2:6] //= 2
    for systems in ([better, worse], [worse, better]):
        assert compare(BLEU, systems, test=test)[1].p_value == pytest.approx(1 / 1001)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("name", [name for name in metrics.NAMES if name != "bertscore"])
def test_identical_systems_give_p_of_one(name, test):
    metric = metrics.get(name)
    scorer = metric.against([["a b c d e"], ["f g h i j k l"], ["m n o"]])
    outputs = ["a b c d x", "f g h i l", "m n o"]
    baseline, same = compare(metric, [scorer.statistics(outputs)] * 2, test=test)
    assert (baseline.p_value, same.p_value, same.p_holm) == (None, 1, 1)
    assert baseline.score == pytest.approx(scorer.corpus_score(outputs))
    assert baseline.low <= baseline.score <= baseline.high


def test_randomization_approaches_the_exact_permutation_test():
    first, second = np.array([[3, 1, 4, 1, 5, 2, 6, 0], [2, 1, 1, 2, 2, 0, 5, 1]])
    signs = np.array(list(itertools.product([-1, 1], repeat=8)))
    exact = np.mean(np.abs(signs @ (first - second)) >= abs((first - second).sum()))
    systems = [np.stack([errors, np.full(8, 7.0)], 1) for errors in (first, second)]
    estimate = compare(WER, systems, test="randomization", resamples=40_000)[1]
    assert estimate.p_value == pytest.approx(exact, abs=0.006)


def test_the_seed_decides_and_other_systems_change_only_the_correction(population):
    a, b, c = population[0, :100], population[1, :100], population[0, 100:200]
    pair, three = compare(BLEU, [a, b]), compare(BLEU, [c, b, a], baseline=2)
    assert pair == compare(BLEU, [a, b]) != compare(BLEU, [a, b], seed=1)
    assert (three[1].low, three[1].p_value) == pytest.approx((pair[1].low, pair[1].p_value))
    assert [e.p_holm for e in three] == [*holm([three[0].p_value, three[1].p_value]), None]


@given(st.lists(st.floats(0, 1), max_size=6), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_rejects(p_values, level):
    rejected = 0
    for p in sorted(p_values):
        if p * (len(p_values) - rejected) > level:
            break
        rejected += 1
    kept = [p for p, adjusted in zip(p_values, holm(p_values), strict=True) if adjusted <= level]
    assert sorted(kept) == sorted(p_values)[:rejected]


@pytest.mark.parametrize(
    "settings", [{"test": "t"}, {"resamples": 0}, {"resamples": 10**9}, {"seed": -1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        compare(WER, [np.ones((3, 2))], **settings)


def seeded_systems(random, runs, draws, run_deviation, paired, gain=0.0, segments=60):
    """Error counts of two systems. Runs, segments and outputs each add chance of their own."""
    difficulty, of_run = random.normal(size=segments), random.normal(size=runs)

    def system(name, gain):
        suits = difficulty + 0.5 * random.normal(size=segments) - gain
        own = (of_run if paired else 0) + run_deviation * random.normal(size=runs)
        errors = 20 + suits + own[:, None, None] + random.normal(size=(runs, draws, segments))
        rows = np.stack([errors, np.full_like(errors, 100)], -1)
        return {(run, "" if paired else name): list(each) for run, each in enumerate(rows)}

    return [system("a", 0), system("b", gain)]


def rejections(trials, *design, **effect):
    """The shares that min F' rejects, and a paired test of the first seeds alone."""
    random, found = np.random.default_rng(3), []
    for seed in range(trials):
        systems = seeded_systems(random, *design, **effect)
        firsts = [next(iter(each.values()))[0] for each in systems]
        tests = compare_over_seeds(WER, systems, resamples=100, seed=seed)
        found.append([tests[1].p_value, compare(WER, firsts, resamples=100, seed=seed)[1].p_value])
    return np.mean(np.array(found) < 0.05, axis=0)


@pytest.mark.parametrize("paired", [False, True])
def test_the_test_over_seeds_keeps_its_level_where_one_seed_misleads(paired):
    over_seeds, one_seed = rejections(200, 3, 1, 0.3, paired)
    assert over_seeds < 0.05 + 0.046  # Three standard errors.
    assert one_seed > 0.25


def test_pairing_by_run_finds_a_gain_that_is_smaller_than_the_runs_differ():
    assert rejections(40, 3, 1, 0.05, True, gain=0.7)[0] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("runs", "draws"), [(1, 3), (2, 1), (3, 1), (5, 1)])
def test_false_positives_by_seeds(runs, draws, paired):
    """With `-s` it prints the table in docs/ablation.md."""
    deviations = [0] if runs == 1 else [0, 0.15, 1]
    rates = [rejections(1000, runs, draws, each, paired).tolist() for each in deviations]
    print(runs, draws, paired, rates)
    assert max(rate for rate, _ in rates) < (0.14 if runs == 2 else 0.09)


@pytest.mark.parametrize("paired", [False, True])
def test_where_segments_agree_it_is_the_t_test_over_runs(paired):
    scores = np.array([[3.0, 5, 9], [4, 8, 11]])
    systems = [
        {(run, paired or side): [np.tile([x, 100], (9, 1))] for run, x in enumerate(row)}
        for side, row in enumerate(scores)
    ]
    expected = stats.ttest_rel(*scores) if paired else stats.ttest_ind(*scores, equal_var=False)
    first, second = compare_over_seeds(WER, systems)
    assert (first.p_value, second.p_value) == (None, pytest.approx(expected.pvalue))
    interval = stats.ttest_1samp(scores[1], 0).confidence_interval()
    assert (second.low, second.high) == pytest.approx(tuple(interval))
    assert compare_over_seeds(WER, [systems[0]] * 2)[1].p_value == 1


def test_with_one_run_it_is_the_paired_t_test_of_the_mean_draws():
    systems = seeded_systems(np.random.default_rng(4), 1, 3, 0, True, gain=0.0)
    means = [np.mean(*each.values(), axis=0)[:, 0] for each in systems]
    found = compare_over_seeds(WER, systems, resamples=50_000)[1]
    assert found.p_value == pytest.approx(stats.ttest_rel(*means).pvalue, rel=0.1)
