"""Frequencies against enumeration."""

import collections
import functools
import itertools

import jax
import numpy as np
import pytest

from jaxgen import decoding
from tests.decoding.toys import EOS, Table, make_sources, outputs_of

DRAWS = 6000
SOURCE = make_sources(1)[0]
KEY = jax.random.key(0)


def draw(decoder, table):
    found = decoding.decode(decoder, table.model, np.tile(SOURCE, (DRAWS, 1)), key=KEY)
    rows = zip(np.asarray(found.tokens).tolist(), np.asarray(found.lengths).tolist(), strict=True)
    return [[tuple(y[:n]) for y, n in zip(*row, strict=True)] for row in rows]


def assert_frequencies(drawn, probabilities):
    """Within 4.5 standard deviations, and never anything that has no probability."""
    counts = collections.Counter(drawn)
    assert all(probabilities.get(outcome, 0) > 0 for outcome in counts)
    for outcome, p in probabilities.items():
        assert abs(counts[outcome] - DRAWS * p) < 4.5 * np.sqrt(DRAWS * p * abs(1 - p)) + 2


def truncated(log_probs, temperature=1, top_k=None, top_p=1, min_p=0, epsilon=0, typical_p=1):
    """The textbook way, by sorting."""

    def fewest(p, order, mass):
        keep = np.zeros(p.size, bool)
        keep[order] = np.cumsum(p[order]) - p[order] < mass + 1e-12
        return keep

    p = np.exp(log_probs / temperature)
    p *= p >= np.sort(p)[-(top_k or p.size)]
    p /= p.sum()
    p *= fewest(p, np.argsort(-p), top_p) & (p >= min_p * p.max()) & (p >= min(epsilon, p.max()))
    p /= p.sum()
    surprisal = -np.log(np.maximum(p, 1e-300))
    p *= fewest(p, np.argsort(abs(surprisal - p @ surprisal)), typical_p)
    return p / p.sum()


def enumerate_outputs(table, limit, **settings):
    """The end token is certain in the last place."""

    @functools.cache
    def after(prefix):
        return truncated(table.next(SOURCE, prefix), **settings)

    def probability(tokens):
        return np.prod([after(tokens[:n])[token] for n, token in enumerate(tokens[: limit - 1])])

    return {tokens: probability(tokens) for tokens in table.outputs(limit)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"temperature": 0.5},
        {"top_p": 0.7},
        {"top_p": 0},
        {"min_p": 0.3},
        {"epsilon": 0.08},
        {"epsilon": 0.99},
        {"temperature": 1.5, "top_p": 0.8, "min_p": 0.2, "epsilon": 0.03},
        {"top_k": 4, "top_p": 0.8},
        {"top_k": 4},
        {"typical_p": 0.5},
        {"typical_p": 0.8, "min_p": 0.1, "temperature": 2},
    ],
    ids=str,
)
def test_sample_frequencies(settings):
    table = Table(vocab=13, sharpness=1)
    drawn = draw(decoding.Sample(max_length=3, **settings), table)
    assert_frequencies([output for (output,) in drawn], enumerate_outputs(table, 3, **settings))
    first = truncated(table.next(SOURCE, ()), **settings)
    assert_frequencies([output[0] for (output,) in drawn], dict(enumerate(first)))


def test_temperature_zero_is_greedy():
    table = Table(vocab=13, sharpness=1)
    first = table.next(SOURCE, ()).argmax()
    second = table.next(SOURCE, (first,)).argmax()
    drawn = draw(decoding.Sample(max_length=3, temperature=0), table)
    assert {output for (output,) in drawn} == {(first, second, EOS)}


@pytest.mark.parametrize("temperature", [1, 2])
def test_stochastic_beam_draws_without_replacement(temperature):
    table = Table(vocab=5, sharpness=1)
    drawn = draw(decoding.StochasticBeam(width=2, max_length=3, temperature=temperature), table)
    p = enumerate_outputs(table, 3, temperature=temperature)
    pairs = {(a, b): p[a] * p[b] / (1 - p[a]) for a, b in itertools.permutations(p, 2)}
    assert_frequencies(map(tuple, drawn), pairs)
    included = {y: sum(q for pair, q in pairs.items() if y in pair) for y in p}
    assert_frequencies(itertools.chain(*drawn), included)


@pytest.mark.slow
def test_a_stochastic_beam_wider_than_the_tree_gives_every_output_once():
    table = Table(vocab=4)
    decoder = decoding.StochasticBeam(width=20, max_length=3, temperature=0.01)
    found = decoding.decode(decoder, table.model, SOURCE[None], key=KEY)
    assert sorted(outputs_of(found, 0)) == sorted(table.outputs(3))


def plain_bigram_f1(a, b):
    left, right = (collections.Counter(itertools.pairwise((-1, *y))) for y in (a, b))
    return 2 * (left & right).total() / (len(a) + len(b))


def longer_than(a, b):
    return len(a) - 2 * len(b) * (a[0] == b[0])


def on_host(samples):
    return [[longer_than(a, b) for b in samples] for a in samples]


@pytest.mark.parametrize(
    ("utility", "plain"),
    [
        (None, plain_bigram_f1),
        pytest.param(decoding.OnHost(on_host), longer_than, marks=pytest.mark.slow),
    ],
)
def test_mbr_picks_the_best_mean_utility(utility, plain):
    model, sources = Table(end_bias=-1).model, make_sources(10)
    sampler = decoding.Sample(samples=12, max_length=8)
    samples = decoding.decode(sampler, model, sources, key=KEY)
    mbr = decoding.MBR(sampler=sampler, utility=utility, max_length=8, n_best=2)
    found = jax.device_get(decoding.decode(mbr, model, sources, key=KEY))
    for row in range(len(sources)):
        drawn = outputs_of(samples, row)
        means = {a: np.mean([plain(a, b) for b in drawn]) for a in drawn}
        best = sorted(means.values(), reverse=True)[:2]
        assert [means[tokens] for tokens in outputs_of(found, row)] == pytest.approx(best)
        assert found.scores[row, : len(best)] == pytest.approx(best, abs=1e-5)


@pytest.mark.slow
def test_more_samples_extend_fewer():
    model, sources = Table().model, make_sources(10)
    few, many = (
        decoding.decode(decoding.Sample(samples=n, max_length=8), model, sources, key=KEY)
        for n in (3, 12)
    )
    for row in range(len(sources)):
        assert collections.Counter(outputs_of(few, row)) < collections.Counter(
            outputs_of(many, row)
        )


def test_sampling_asks_for_a_key():
    with pytest.raises(ValueError, match="pass key="):
        decoding.decode(decoding.Sample(max_length=3), Table().model, SOURCE[None])
