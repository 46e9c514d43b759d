import dataclasses
import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.decoding import Beam, Greedy, Status
from jaxgen.decoding.part import Part, static
from jaxgen.generation.decoders import is_random
from tests.decoding import toys
from tests.decoding.toys import BOS, EOS, Table, assert_same, make_sources, outputs_of

TABLE = Table()
SOURCES = make_sources(9)


def test_scores_and_details_equal_step_by_step_ones():
    beam = Beam(width=2, n_best=2, max_length=6)
    details = {"token_log_probs": True, "attention": True}
    found = jax.device_get(decoding.decode(beam, TABLE.model, SOURCES, **details))
    scored = decoding.score(TABLE.model, SOURCES, found.tokens[:, 0], found.lengths[:, 0], slots=4)
    assert_same(scored, found.token_log_probs[:, 0])
    for row, source in enumerate(SOURCES):
        for rank, tokens in enumerate(outputs_of(found, row)):
            rest = (0, 6 - len(tokens))
            log_probs = np.pad(TABLE.token_log_probs(source, tokens), rest)
            assert_same(found.token_log_probs[row, rank], log_probs)
            attention = np.pad(TABLE.attention(source, tokens), (rest, (0, 0)))
            assert_same(found.attention[row, rank], attention)


@pytest.mark.parametrize("slots", [4, pytest.param(None, marks=pytest.mark.slow)])
def test_the_gradient_of_a_score_is_the_count_less_the_probability(slots):
    after = np.random.default_rng(0).dirichlet(np.ones(5), 5)
    after[:, BOS] = 0  # A token with no probability must not make the gradient NaN.
    targets = np.random.default_rng(1).choice([0, 2, 3, 4], (9, 5))
    lengths = np.array([5, 0, 2, 0, 0, 3, 0, 1, 0])

    def total(logits):
        model = decoding.FunctionModel(
            logits,
            init=lambda *_: (None, None),
            step=lambda logits, _, state, token, position: (logits[token], state),
            bos_id=BOS,
            eos_id=EOS,
        )
        return decoding.score(model, SOURCES, targets, lengths, slots=slots).sum()

    expected = np.zeros((5, 5))
    for row, length in zip(targets, lengths, strict=True):
        for last, token in itertools.pairwise((BOS, *row[:length])):
            expected[last] += np.eye(5)[token] - after[last] / after[last].sum()
    assert_same(jax.grad(total)(jnp.log(after)), expected)


def test_plain_fields_that_can_be_no_array_are_static():
    class Mine(decoding.Decoder):
        size: int = 3
        mode: "str | None" = "fast"
        scale: float = 0.5

    assert jax.tree.leaves(Mine()) == [0.5]


def test_a_decoder_is_random_unless_it_and_those_it_holds_say_otherwise():
    class Noisy(Beam):
        pass

    assert is_random(decoding.Sample(), {}) and is_random(Noisy(), {})
    assert is_random(decoding.HillClimb(seeds=(Greedy(), decoding.Sample())), {})
    assert not is_random(decoding.HillClimb(seeds=(Greedy(), Beam())), {})


@pytest.mark.slow
def test_padding_batch_mates_and_buffer_size_change_nothing():
    model = toys.lstm()
    together = decoding.decode(Beam(max_length=6), model, SOURCES)
    padded = np.pad(SOURCES[:1], ((0, 0), (0, 5)))
    alone = decoding.decode(Beam(max_length=11), model, padded, limits=[6])
    assert outputs_of(alone, 0) == outputs_of(together, 0)
    assert_same(alone.scores[0], together.scores[0])


def test_decode_works_inside_jit_and_vmap():
    def search(alpha, limits):
        beam = Beam(width=16, alpha=alpha, max_length=3)
        return decoding.decode(beam, TABLE.model, SOURCES, limits=limits, slots=4)

    alphas, limits = np.array([0.0, 2.0]), np.array([[3] * 9, [2] * 9])
    found = jax.jit(jax.vmap(search))(alphas, limits)
    for n, row in np.ndindex(limits.shape):
        best, _ = TABLE.ranked(SOURCES[row], limits[n, row], alphas[n])[0]
        assert outputs_of(found, n, row) == [best]


def test_slots_are_refilled_and_filler_rows_cost_nothing():
    encoded, stepped = [], []

    def init(params, source):
        jax.debug.callback(encoded.append, source)
        return source, None

    def step(params, length, state, token, position):
        jax.debug.callback(stepped.append, length)
        return jnp.array([0.0, -9, -9]).at[EOS].set(jnp.where(position + 1 < length, -9, 9)), state

    model = decoding.FunctionModel(None, init=init, step=step, bos_id=1, eos_id=EOS)

    def run(lengths):
        encoded.clear(), stepped.clear()
        limits = np.where(lengths, 9, 0)
        found = decoding.decode(Greedy(max_length=9), model, lengths, limits=limits, slots=2)
        np.testing.assert_array_equal(np.asarray(found.lengths)[:, 0], lengths)
        jax.effects_barrier()
        return len(encoded), len(stepped)

    assert run(np.array([0, 8, 0, 2, 2, 0, 2, 2, 0, 0, 0])) == (6, 2 * 8)
    assert run(np.zeros(11, int)) == (0, 0)


def test_memory_is_not_copied_per_beam():
    def step(params, memory, state, token, position):
        state = jnp.tanh(memory.T @ jax.nn.softmax(memory @ state) + token)
        return state[:5], state

    def init(params, source):
        return jnp.sin(source), source[0]

    model = decoding.FunctionModel(None, init=init, step=step, bos_id=1, eos_id=EOS)
    sources = jax.ShapeDtypeStruct((2, 512, 512), jnp.float32)

    def scratch(width):
        beam = Beam(width=width, max_length=4)
        search = jax.jit(lambda sources: decoding.decode(beam, model, sources))
        return search.lower(sources).compile().memory_analysis().temp_size_in_bytes

    # A difference, because a GPU's products reserve a fixed workspace. Copies would add 30 sizes.
    assert scratch(32) - scratch(2) < sources.size * 4


class CachedModel(Part):
    """Writes each token to a cache, and ends once the cache is full. Its logits are bfloat16."""

    size: int = static(default=0)
    bos_id, eos_id = 1, EOS

    def with_max_length(self, max_length):
        return dataclasses.replace(self, size=max_length)

    def init(self, source):
        return None, jnp.zeros(self.size, bool)

    def step(self, memory, cache, token, position):
        cache = cache.at[position].set(True)
        return jnp.array([1, 0, jnp.where(cache.all(), 9, -9)], jnp.bfloat16), cache


def test_the_model_learns_max_length_even_inside_an_ensemble():
    found = decoding.decode(
        Greedy(max_length=4), decoding.Ensemble([CachedModel()]), {"a": SOURCES}
    )
    assert outputs_of(found, 0) == [(0, 0, 0, EOS)]
    assert found.log_probs.dtype == jnp.float32


@pytest.mark.parametrize("broken", [-np.inf, np.nan])
def test_a_model_that_allows_nothing_gives_a_status(broken):
    table = Table()
    table.logits[:] = broken
    found = decoding.decode(Beam(width=2, max_length=5), table.model, make_sources(16))
    assert (np.asarray(found.status) == Status.EMPTY).all()
    assert (np.asarray(found.log_probs) == -np.inf).all()


def test_one_number_has_one_type():
    leaves = [jax.tree.leaves(Beam(alpha=one)) for one in (1, 1.0, np.float64(1), jnp.float32(1))]
    assert {type(leaf) for each in leaves for leaf in each} == {float}
    assert Beam(alpha=1) == Beam()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Beam(width=0), "width must be a whole number from 1 to 16384, not 0"),
        (lambda: Beam(width=2.5), "width must be a whole number"),
        (lambda: Beam(n_best=6), "from 1 to width=5"),
        (lambda: Beam(alpha=float("nan")), "alpha must be a finite number from -10 to 10"),
        (lambda: Beam(rule="marian"), "one of default, shrinking"),
        (lambda: Beam(patience=2), "Set stop=finished"),
        (lambda: Beam(processors=decoding.MinLength(length=1)), "tuple of Processor"),
        (lambda: Greedy(max_length=0), "from 1 to 65536"),
        (lambda: Beam(width=8192, max_length=2000), "max_length must be from 1 to 1024"),
        (lambda: decoding.Sample(top_p=1.5), "from 0 to 1"),
        (lambda: decoding.Sample(top_p=0.5, typical_p=0.5), "Set only one"),
        (lambda: decoding.DiverseBeam(width=5, groups=2), "must divide"),
        (lambda: decoding.BannedTokens(["a"]), "whole numbers"),
        (lambda: decoding.decode(Greedy(), TABLE.model, SOURCES), "Give Greedy a max_length"),
    ],
)
def test_bad_settings_name_what_is_allowed(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limits": [4] * 9}, "from 0 to 3"),
        ({"ids": [1, 2]}, r"ids must have shape \(9,\)"),
        ({"slots": 0}, "slots must be"),
        ({"sources": (SOURCES, SOURCES[:2])}, "share a non-empty batch axis"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        decoding.decode(Greedy(max_length=3), TABLE.model, **{"sources": SOURCES} | arguments)


def test_importing_decoding_imports_nothing_heavy():
    heavy = {"flax", "optax", "orbax", "tensorflow_datasets", "sacrebleu", "sentencepiece", "typer"}
    code = "import sys, jaxgen.decoding; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy & set(imported)
