"""What holds for every decoder, on every kind of model, with every processor.

To cover a new decoder or processor, add it to `DECODERS` or `PROCESSORS`.
"""

import dataclasses
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import TokenAutomaton, stack
from jaxgen.decoding import Status
from jaxgen.decoding.part import integer
from tests.decoding import toys
from tests.decoding.toys import EOS, Table, assert_same, outputs_of

DECODERS = {
    "greedy": decoding.Greedy(),
    "beam": decoding.Beam(width=3, n_best=3),
    "shrinking": decoding.Beam(width=3, n_best=2, rule="shrinking"),
    "ctranslate2": decoding.Beam(width=3, n_best=3, rule="ctranslate2", patience=2),
    "sample": decoding.Sample(samples=3, temperature=0.9, top_p=0.9),
    "stochastic-beam": decoding.StochasticBeam(width=3),
    "diverse-beam": decoding.DiverseBeam(width=4, groups=2, n_best=4),
    "mbr": decoding.MBR(sampler=decoding.Sample(samples=4), n_best=2),
    "astar": decoding.AStar(width=2, frontier=32, budget=200, seed_width=2),
    "hill-climb": decoding.HillClimb(candidates=2, seed_width=2),
}

MODELS = {
    "table": lambda seed: Table(seed).model,
    "lstm": toys.lstm,
    "ensemble": lambda seed: decoding.Ensemble([Table(seed).model, toys.lstm(seed)]),
}


def has_no_repeated_bigram(tokens):
    return len(set(itertools.pairwise(tokens))) == len(tokens) - 1


HOLDS_A_4 = TokenAutomaton.from_table([[0, 0, -1, 0, 1], [1] * 5], eos_id=EOS)

# Each processor, and what must be true of every output under it.
PROCESSORS = {
    "banned": (decoding.BannedTokens([0, 4]), lambda tokens: not {0, 4} & set(tokens)),
    "min-length": (decoding.MinLength(length=2), lambda tokens: len(tokens) >= 3),
    "no-repeat": (decoding.NoRepeatedNgrams(size=2), has_no_repeated_bigram),
    "prefix": (decoding.ForcedPrefix([4, 3]), lambda tokens: tokens[:2] == (4, 3)),
    "repetition": (decoding.RepetitionPenalty(penalty=1.5), len),
    "fusion": (decoding.ShallowFusion(model=Table(9).model, weight=0.5), len),
    "automaton": (
        decoding.Automaton(tables=stack([HOLDS_A_4]), share_beam=True),
        lambda tokens: 4 in tokens,
    ),
}

MAX_LENGTH = 6
SOURCES = toys.make_sources(7)
IDS = np.array([10, 11, 12, 13, 14, 15, 16])
LIMITS = np.array([6, 3, 0, 6, 5, 4, 6])
TRACES = []


class DeadEnd(decoding.Mask):
    """Forbids everything for one example. It also counts traces."""

    id: int = integer(low=0, static=False)

    def start(self, example):
        TRACES.append(self)
        return example.id == self.id, None

    def forbidden(self, memory, state, history, vocab):
        return jnp.full(vocab, memory)


def cases():
    """The cross product. By default, enough of it to meet each decoder, model and processor."""
    heavy = {"beam": "lstm", "greedy": "ensemble"}
    kinds = [name for name in DECODERS if name not in ("shrinking", "ctranslate2")]
    pairs = zip(kinds, itertools.cycle(PROCESSORS))
    quick = {(decoder, heavy.get(decoder, "table"), processor) for decoder, processor in pairs}
    for case in itertools.product(DECODERS, MODELS, PROCESSORS):
        yield pytest.param(*case, marks=() if case in quick else pytest.mark.slow)


def decode(decoder, model, processor, order=slice(None), dead_end=0, slots=None):
    processors = (processor, DeadEnd(id=dead_end))
    decoder = dataclasses.replace(decoder, max_length=MAX_LENGTH, processors=processors)
    per_example = {"ids": IDS[order], "limits": LIMITS[order]}
    key = jax.random.key(3)
    found = decoding.decode(decoder, model, SOURCES[order], key=key, slots=slots, **per_example)
    return jax.device_get(found)


def rows_of(found, index):
    return jax.tree.map(lambda leaf: leaf[index], found)


def with_other_floats(part):
    """Every float setting changed, and given as another type."""
    changes = {}
    for field in dataclasses.fields(part):
        value = getattr(part, field.name)
        if isinstance(value, float) and (field.name, value) != ("patience", 1):
            changes[field.name] = np.float32(0.9 * value)
        elif isinstance(value, decoding.Decoder):
            changes[field.name] = with_other_floats(value)
    return dataclasses.replace(part, **changes)


@pytest.mark.parametrize(("decoder_name", "model_name", "processor_name"), list(cases()))
def test_contract(decoder_name, model_name, processor_name):
    decoder, model = DECODERS[decoder_name], MODELS[model_name](0)
    processor, holds = PROCESSORS[processor_name]
    run = functools.partial(decode, decoder, model, processor)
    found = run()
    traces = len(TRACES)

    for row, limit in enumerate(LIMITS):
        outputs = outputs_of(found, row)
        count = len(outputs)
        assert (count > 0) == (limit > 0) == (found.model_calls[row] > 0)
        assert len(set(outputs)) == count or decoder_name == "sample"
        assert (np.diff(found.scores[row, :count]) <= 0).all()
        assert (found.status[row, count:] == Status.EMPTY).all()
        assert (found.scores[row, count:] == -np.inf).all()
        for rank, tokens in enumerate(outputs):
            forced = toys.stepped_log_probs(model, SOURCES[row], tokens).sum()
            assert found.log_probs[row, rank] == pytest.approx(forced, abs=1e-4)
            assert holds(tokens)
            assert EOS not in tokens[:-1]
            assert not found.tokens[row, rank, len(tokens) :].any()
            if found.status[row, rank] == Status.FINISHED:
                assert tokens[-1] == EOS and len(tokens) <= limit
            else:
                assert (found.status[row, rank], len(tokens)) == (Status.TRUNCATED, limit)

    order = np.array([4, 0, 6, 2, 1, 5, 3])
    assert_same(run(order), rows_of(found, order))

    blocked, is_dead = run(dead_end=13), IDS == 13
    assert (blocked.status[is_dead] == Status.EMPTY).all()
    assert not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(blocked))
    assert_same(rows_of(blocked, ~is_dead), rows_of(found, ~is_dead))

    decode(with_other_floats(decoder), MODELS[model_name](1), with_other_floats(processor))
    assert len(TRACES) == traces


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name == "sample" else pytest.mark.slow) for name in DECODERS],
)
def test_refilling_slots_changes_nothing(name):
    processor, _ = PROCESSORS["no-repeat"]  # what "sample" has already compiled without slots
    run = functools.partial(decode, DECODERS[name], Table().model, processor)
    assert_same(run(slots=2), run())


@pytest.fixture(autouse=True)
def forget_programs_of_slow_cases(request):
    """Hundreds of compiled programs would exhaust the process's memory maps."""
    yield
    if request.node.get_closest_marker("slow"):
        jax.clear_caches()
