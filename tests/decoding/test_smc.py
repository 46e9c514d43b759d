"""Sequential Monte Carlo against enumeration."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import TokenAutomaton, stack
from tests.decoding import toys
from tests.decoding.toys import EOS, Table, make_sources

ROWS, KEY = 16_000, jax.random.key(0)
TABLE, SOURCE = Table(), make_sources(1)[0]
A, B, END = range(3)
SECOND_IS_B = TokenAutomaton.from_table([[1, 1, -1], [-1, 2, -1], [-1, -1, 2]], eos_id=END)
HOLDS_A_4 = TokenAutomaton.from_table([[0, 0, -1, 0, 1], [1] * 5], eos_id=EOS)


def run(kind, model, automaton, **settings):
    decoder = kind(processors=(decoding.Automaton(tables=stack([automaton])),), **settings)
    sources = np.tile(SOURCE, (min(4000, ROWS // decoder.rows), 1))
    return jax.device_get(decoding.decode(decoder, model, sources, key=KEY))


def mean_weights(found, weights):
    """The mean over the runs of the weight that each output has."""
    totals = collections.Counter()
    rows = found.tokens.reshape(found.lengths.size, -1).tolist()
    for row, length, weight in zip(rows, found.lengths.flat, weights.flat, strict=True):
        totals[tuple(row[:length])] += weight / len(weights)
    return totals


def distance(shares, masses):
    """Total variation from the distribution that `masses` are in proportion to."""
    whole = sum(masses.values())
    return sum(abs(shares[y] - masses.get(y, 0) / whole) for y in {*shares, *masses}) / 2


def assert_unbiased(found, mass):
    estimates = np.exp(found.constraint_log_prob.astype(float))
    assert abs(estimates.mean() - mass) < 4 * estimates.std() / np.sqrt(estimates.size) < 0.1 * mass


@pytest.mark.parametrize(
    ("kind", "settings", "share"),
    [
        (decoding.SMC, {"particles": 32, "samples": 8}, 0.32 / 0.52),
        pytest.param(decoding.SMC, {"particles": 1}, 0.4 / 0.9, marks=pytest.mark.contract),
        pytest.param(decoding.Sample, {}, 0.4 / 0.9, marks=pytest.mark.contract),
    ],
)
def test_the_worked_example_where_masking_is_biased(kind, settings, share):
    found = run(kind, toys.worked_example(), SECOND_IS_B, max_length=3, **settings)
    assert (found.tokens[..., 1:] == [B, END]).all()
    assert (found.tokens[..., 0] == B).mean() == pytest.approx(share, abs=0.03)
    if kind is decoding.SMC:
        assert_unbiased(found, 0.52)


def weighted(particles, **settings):
    settings |= {"particles": particles, "weighted": True, "max_length": 4}
    return run(decoding.SMC, TABLE.model, HOLDS_A_4, **settings)


def exact_masses(power=1.0):
    return {y: np.exp(power * TABLE.log_prob(SOURCE, y)) for y in TABLE.outputs(4) if 4 in y}


@pytest.mark.contract
@pytest.mark.parametrize(("power", "resample_below"), [(1, 0), (1, 0.5), (1, 1), (0.5, 1), (2, 1)])
def test_even_few_particles_estimate_the_mass_without_bias(power, resample_below):
    found = weighted(4, power=power, resample_below=resample_below)
    assert np.exp(found.scores).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert_unbiased(found, sum(exact_masses(power).values()))


@pytest.mark.contract
@pytest.mark.parametrize("power", [1, 2])
def test_frequencies_converge_to_the_conditional_where_masked_samples_do_not(power):
    runs = [weighted(particles, power=power) for particles in (1, 4, 128)]
    shares = [mean_weights(found, np.exp(found.scores)) for found in runs]
    masked, few, many = (distance(each, exact_masses(power)) for each in shares)
    assert masked > 0.2 and masked > few > many and many < 0.05


@pytest.mark.contract
@pytest.mark.parametrize("guides", [False, True])
def test_only_the_last_value_of_a_potential_is_in_the_target(guides):
    def threes(tokens, length, ended):
        return jnp.where(ended, 1.5 * (tokens == 3).sum(), 0.7 * guides * (tokens == 1).sum())

    masses = {y: mass * np.exp(1.5 * y.count(3)) for y, mass in exact_masses().items()}
    found = weighted(128, potential=threes)
    assert distance(mean_weights(found, np.exp(found.scores)), masses) < 0.05
    assert_unbiased(found, sum(masses.values()))


def test_a_potential_of_the_wrong_shape_is_refused():
    smc = decoding.SMC(max_length=4, potential=lambda tokens, length, ended: tokens)
    with pytest.raises(ValueError, match=r"one number for a prefix, not shape \(4,\)"):
        decoding.decode(smc, TABLE.model, SOURCE[None], key=KEY)
