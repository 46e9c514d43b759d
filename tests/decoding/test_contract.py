"""What holds for every decoder, on every kind of model, with every processor.

To cover a new decoder or processor, add it to `DECODERS` or `PROCESSORS`. A decoder and a model
compile once, with every processor behind a switch.
"""

import dataclasses
import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import TokenAutomaton, stack
from jaxgen.decoding import Status
from jaxgen.decoding.model import sized
from jaxgen.decoding.part import integer
from jaxgen.testing import check_model
from tests.decoding import toys
from tests.decoding.toys import BOS, EOS, PAD, Table, assert_same, outputs_of
from tests.models.tiny_transformers import transformer

VOCAB, MAX_LENGTH, OTHER_END = 6, 6, 5
IDS = np.array([10, 11, 12, 13, 14, 15, 16])
LIMITS = np.array([6, 3, 0, 6, 5, 4, 6])
WEAKER = Table(9, VOCAB)
TRACES = []

DECODERS = {
    "greedy": decoding.Greedy(),
    "beam": decoding.Beam(width=3, n_best=3),
    "shrinking": decoding.Beam(width=3, n_best=2, rule="shrinking"),
    # The plain statements below are of one processor alone, so the rule's minimum length is off.
    "ctranslate2": decoding.Beam(
        width=3,
        n_best=3,
        rule="ctranslate2",
        patience=2,
        processors=(decoding.MinLength(length=0),),
    ),
    "sample": decoding.Sample(samples=3, temperature=0.9, top_p=0.9),
    "stochastic-beam": decoding.StochasticBeam(width=3),
    "diverse-beam": decoding.DiverseBeam(width=4, groups=2, n_best=4),
    "mbr": decoding.MBR(sampler=decoding.Sample(samples=4), n_best=2),
    "smc": decoding.SMC(particles=4, samples=3, resample_below=0.9),
    "astar": decoding.AStar(width=2, frontier=32, budget=200, seed_width=2),
    "hill-climb": decoding.HillClimb(candidates=2, seed_width=2),
}
MAY_REPEAT = {"sample", "smc"}
PENALISE_LOGITS = {"greedy", "sample"}
NOT_SCORED_BY_TOTAL = {"ctranslate2", "stochastic-beam", "mbr"}

MODELS = {
    "table": lambda seed: Table(seed, VOCAB, ends=(EOS, OTHER_END)).model,
    "lstm": lambda seed: toys.lstm(seed, VOCAB),
    "ensemble": lambda seed: decoding.Ensemble([Table(seed + n, VOCAB).model for n in (0, 1)]),
    "encoder-decoder": lambda seed: transformer("relative", seed, VOCAB, decoder_layers=1),
    "decoder-only": lambda seed: transformer(
        "rotary", seed, VOCAB, decoder_layers=1, eos_ids=(EOS, OTHER_END)
    ),
}


class Step(NamedTuple):
    """The choice of one token, for the plain statements of the processors."""

    source: np.ndarray
    prompt: tuple
    prefix: tuple
    token: int
    ends: bool
    is_last_place: bool
    log_probs: np.ndarray
    logit_offset: float

    @property
    def score(self):
        return self.log_probs[self.token]

    @property
    def weaker(self):
        return WEAKER.next(self.source, self.prefix)[self.token]

    def only_if(self, allowed):
        return self.score if allowed else -np.inf


def penalised(step):
    if step.token not in step.prompt + step.prefix:
        return step.score
    value = step.score + step.logit_offset
    return min(value * 1.5, value / 1.5) - step.logit_offset


def contrasted(step):
    is_plausible = step.score >= step.log_probs.max() + np.log(0.3)
    return step.only_if(is_plausible or (step.is_last_place and step.ends)) - 0.5 * step.weaker


HOLDS_A_4 = TokenAutomaton.from_table([[0, 0, -1, 0, 1, -1], [1] * 5 + [-1]], eos_id=EOS)

# Each processor, and in plain Python the score that it leaves a token.
PROCESSORS = {
    "banned": (decoding.BannedTokens([0, 4]), lambda s: s.only_if(s.token not in (0, 4))),
    "min-length": (
        decoding.MinLength(length=2),
        lambda s: s.only_if(len(s.prefix) >= 2 or not s.ends),
    ),
    "no-repeat": (
        decoding.NoRepeatedNgrams(size=1),
        lambda s: s.only_if(s.token not in s.prompt + s.prefix),
    ),
    "prefix": (
        decoding.ForcedPrefix([4, 3], free=1),
        lambda s: s.only_if((*s.prefix, s.token, 3)[:2] == (4, 3)) - (0 if s.prefix else s.score),
    ),
    "forced-end": (
        decoding.ForcedEnd(),
        lambda s: s.only_if(s.token == EOS) - s.score if s.is_last_place else s.score,
    ),
    "repetition": (decoding.RepetitionPenalty(penalty=1.5), penalised),
    "fusion": (
        decoding.ShallowFusion(model=WEAKER.model, weight=0.5),
        lambda s: s.score + 0.5 * s.weaker,
    ),
    "contrastive": (decoding.Contrastive(model=WEAKER.model, plausibility=0.3), contrasted),
    "automaton": (
        decoding.Automaton(tables=stack([HOLDS_A_4]), share_beam=True),
        lambda s: s.only_if(4 in s.prefix or not s.ends),
    ),
}
CHANGE_SCORES = {"repetition", "fusion", "contrastive"}


class Switched(decoding.Processor):
    """Another processor, or nothing. Which of the two is data, and compiles nothing."""

    inner: decoding.Processor
    on: np.ndarray

    @property
    def max_gain(self):
        return jnp.where(self.on, self.inner.max_gain, 0)

    def start(self, example):
        return self.inner.start(example)

    def apply(self, memory, state, history, scores):
        changed, state = self.inner.apply(memory, state, history, scores)
        return jnp.where(self.on, changed, scores), state

    def update(self, memory, state, token):
        return self.inner.update(memory, state, token)

    def progress(self, memory, state):
        return jax.tree.map(lambda leaf: leaf * self.on, self.inner.progress(memory, state))


class DeadEnd(decoding.Mask):
    """Forbids everything for one example. It also counts traces."""

    id: int = integer(low=0, static=False)

    def start(self, example):
        TRACES.append(self)
        return example.id == self.id, None

    def forbidden(self, memory, state, history, vocab):
        return jnp.full(vocab, memory)


def sources_for(model):
    sources = toys.make_sources(7)
    if getattr(model, "pad_id", PAD) == PAD:
        return sources
    return np.where(sources == PAD, model.pad_id, sources % 2 + 3)


def with_processors(decoder, switched_on=None, dead_end=0, change=lambda part: part):
    every = (
        Switched(inner=change(processor), on=np.array(name == switched_on))
        for name, (processor, _) in PROCESSORS.items()
    )
    processors = (*decoder.processors, *every, DeadEnd(id=dead_end))
    return dataclasses.replace(change(decoder), max_length=MAX_LENGTH, processors=processors)


def decode(decoder, model, processor_name, order=slice(None), slots=None, **changes):
    decoder = with_processors(decoder, processor_name, **changes)
    options = {"ids": IDS[order], "limits": LIMITS[order], "key": jax.random.key(3), "slots": slots}
    return jax.device_get(decoding.decode(decoder, model, sources_for(model)[order], **options))


def steps_of(decoder_name, model, row, tokens):
    source, ends = sources_for(model)[row], {EOS, *getattr(model, "eos_ids", ())}
    prompt = tuple(source[source >= 0]) if getattr(model, "is_language_model", False) else (BOS,)
    prompt, on_logits = prompt * (decoder_name != "ctranslate2"), decoder_name in PENALISE_LOGITS
    for n, logits in enumerate(toys.stepped_logits(sized(model, MAX_LENGTH), source, tokens)):
        offset, place = np.logaddexp.reduce(logits), (tokens[n] in ends, n + 1 == LIMITS[row])
        yield Step(
            source, prompt, tokens[:n], tokens[n], *place, logits - offset, offset * on_logits
        )


def check_outputs(found, decoder_name, model, processor_name):
    alpha, (_, plain) = DECODERS[decoder_name].objective.alpha, PROCESSORS[processor_name]
    for row, limit in enumerate(LIMITS):
        outputs = outputs_of(found, row)
        count = len(outputs)
        assert (count > 0) == (limit > 0) == (found.model_calls[row] > 0)
        assert len(set(outputs)) == count or decoder_name in MAY_REPEAT
        assert (np.diff(found.scores[row, :count]) <= 0).all()
        assert (found.status[row, count:] == Status.EMPTY).all()
        assert (found.scores[row, count:] == -np.inf).all()
        for rank, tokens in enumerate(outputs):
            steps = list(steps_of(decoder_name, model, row, tokens))
            log_prob, total = sum(step.score for step in steps), sum(map(plain, steps))
            assert found.log_probs[row, rank] == pytest.approx(log_prob, abs=1e-4)
            assert total > -np.inf
            if decoder_name not in NOT_SCORED_BY_TOTAL:
                expected = total / len(tokens) ** alpha
                assert found.scores[row, rank] == pytest.approx(expected, abs=1e-4)
            assert not any(step.ends for step in steps[:-1])
            assert not found.tokens[row, rank, len(tokens) :].any()
            if found.status[row, rank] == Status.FINISHED:
                assert steps[-1].ends and len(tokens) <= limit
            else:
                assert (found.status[row, rank], len(tokens)) == (Status.TRUNCATED, limit)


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


def pairs():
    """To a decoder, the LSTM and the ensemble are like the table, and all beam rules are alike."""
    kinds = [name for name in DECODERS if name not in ("shrinking", "ctranslate2")]
    every = itertools.chain(
        itertools.product(DECODERS, ["table"]),
        itertools.product(kinds, ["encoder-decoder", "decoder-only"]),
        [("beam", "lstm"), ("sample", "ensemble")],
    )
    for pair in every:
        yield pytest.param(*pair, marks=() if pair == ("beam", "table") else pytest.mark.contract)


@pytest.mark.parametrize(("decoder_name", "model_name"), list(pairs()))
def test_contract(decoder_name, model_name, subtests):
    decoder, model, other_weights = DECODERS[decoder_name], *map(MODELS[model_name], (0, 1))
    unprocessed = decode(decoder, model, None)
    traces = len(TRACES)
    for name in PROCESSORS:
        with subtests.test(processor=name):
            run = functools.partial(decode, decoder, model, name)
            found = run()
            check_outputs(found, decoder_name, model, name)
            if name in CHANGE_SCORES:
                assert not np.allclose(found.scores, unprocessed.scores)

            order = np.array([4, 0, 6, 2, 1, 5, 3])
            assert_same(run(order), rows_of(found, order))

            blocked, is_dead = run(dead_end=13), IDS == 13
            assert (blocked.status[is_dead] == Status.EMPTY).all()
            assert not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(blocked))
            assert_same(rows_of(blocked, ~is_dead), rows_of(found, ~is_dead))

    decode(decoder, other_weights, None, change=with_other_floats)
    assert len(TRACES) == traces


@pytest.mark.parametrize("name", PROCESSORS)
def test_the_contract_fails_for_a_processor_that_does_nothing(name):
    model = MODELS["table"](0)
    with pytest.raises(AssertionError):
        check_outputs(decode(DECODERS["beam"], model, None), "beam", model, name)


@pytest.mark.contract
@pytest.mark.parametrize("name", ["beam", "sample", "smc", "astar"])
def test_refilling_slots_changes_nothing(name):
    model = MODELS["decoder-only" if name == "beam" else "table"](0)
    run = functools.partial(decode, DECODERS[name], model, "automaton")
    assert_same(run(slots=2), run())


@pytest.mark.contract
@pytest.mark.parametrize("name", MODELS)
def test_each_model_passes_its_own_check(name):
    model = MODELS[name](0)
    check_model(model, sources_for(model), max_length=40)
