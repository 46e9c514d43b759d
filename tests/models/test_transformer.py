"""The Transformer's three ways to the same figures: whole sequences, steps, and a shared cache."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.decoding import forcing
from jaxgen.decoding.driver import SourceBatch
from jaxgen.models.transformer import attention, cache, packing
from jaxgen.testing import check_model
from tests.models.tiny_transformers import FORMS, transformer

pytestmark = pytest.mark.usefixtures("quick_compiles")

QUICK = ("relative", "rotary")
# By default, a beam over a tiny T5 checks relative positions.
EVERY_FORM = [pytest.param(f, marks=[pytest.mark.contract] * (f != "rotary")) for f in FORMS]
SOURCE = np.int32([5, 0, 7, 9, -1, -1])


@jax.jit
def forced_logits(model, source, previous):
    return model.output_layer().logits(model.features(source, previous))


@pytest.mark.parametrize("form", EVERY_FORM)
def test_a_beam_that_shares_its_cache_gives_what_whole_sequences_do(form):
    rows, length, random = 4, 35, np.random.default_rng(0)
    model = transformer(form).for_decoding().with_max_length(length)
    memory, _ = jax.jit(type(model).init)(model, SOURCE)
    caches, states = model.init_beam(memory, rows)
    step, prefixes = jax.jit(type(model).step_beam), np.ones((rows, 1), np.int32)
    for position in range(length):
        logits, caches, states = step(model, memory, caches, states, prefixes[:, -1], position)
        for row, prefix in enumerate(np.pad(prefixes, ((0, 0), (0, length - 1 - position)))):
            expected = forced_logits(transformer(form), SOURCE[:4], prefix)[position]
            np.testing.assert_allclose(logits[row], expected, atol=1e-4)
        parents = random.integers(rows, size=rows)
        states = type(states)(*(np.asarray(part)[parents] for part in states[:2]))
        prefixes = np.c_[prefixes[parents], random.integers(20, size=rows, dtype=np.int32)]


@pytest.mark.parametrize("form", EVERY_FORM)
def test_scoring_in_one_pass_gives_what_steps_do(form, monkeypatch):
    model, random = transformer(form).for_decoding(), np.random.default_rng(0)
    sources, targets = np.tile(SOURCE, (5, 1)), random.integers(20, size=(5, 7))
    sources[:, :2], lengths = random.integers(20, size=(5, 2)), np.array([3, 7, 0, 1, 2])
    monkeypatch.setattr(forcing, "_TOKENS_AT_ONCE", 4)
    found = decoding.score(model, sources, targets, lengths, slots=2)
    batch = SourceBatch(model=model, sources=sources, ids=np.arange(5), limits=lengths)
    stepped = jax.jit(forcing.force)(batch, targets[:, None], lengths[:, None])
    np.testing.assert_allclose(found, stepped.token_log_probs[:, 0], atol=1e-4)


@pytest.mark.contract
@pytest.mark.parametrize("form", QUICK)
def test_beams_of_unlike_length_are_read_in_groups_with_the_same_result(form, monkeypatch):
    model, random = transformer(form, seed=1), np.random.default_rng(0)
    sources, limits = random.integers(3, 20, (9, 6)), random.integers(2, 80, 9)
    beam = decoding.Beam(width=3, max_length=80, stop="limit", alpha=3)
    monkeypatch.setattr(cache, "_GROUP", 2 * 32 * 3 * 6 * model.config.key_value_heads)
    found = decoding.decode(beam, model.for_decoding(), sources, limits=limits, slots=4)
    assert found.lengths.max() > 64
    for source, (tokens,), (length,), (log_prob,) in zip(sources, *found[:3], strict=True):
        logits = forced_logits(model, source, np.r_[model.bos_id, tokens[:-1]])
        expected = jax.nn.log_softmax(logits)[np.arange(length), tokens[:length]].sum()
        np.testing.assert_allclose(log_prob, expected, rtol=1e-4)


@pytest.mark.contract
@pytest.mark.parametrize("form", FORMS)
def test_the_model_keeps_the_contract(form):
    check_model(transformer(form), np.stack([SOURCE, np.full(6, 3)]), max_length=40)


@pytest.mark.contract
def test_a_prompt_is_read_as_the_start_of_the_output_would_be():
    model, text = transformer("rotary"), np.int32([5, 0, 7, 9, 4, 11, 6])
    from_one = forced_logits(model, text[:1], text)
    np.testing.assert_allclose(forced_logits(model, text[:4], text[3:]), from_one[3:], atol=1e-4)


@pytest.mark.contract
@pytest.mark.parametrize("form", FORMS)
def test_steps_have_the_gradient_of_whole_sequences(form):
    previous = jnp.arange(1, 41) % 20

    def stepped(model):
        memory, state = (model := model.with_max_length(40)).init(SOURCE)

        def step(state, inputs):
            return model.step(memory, state, *inputs)[::-1]

        return jax.lax.scan(step, state, (previous, jnp.arange(40)))[1]

    found, expected = (
        jax.jit(jax.grad(lambda model, f=f: jax.nn.log_softmax(f(model))[:, 3].mean()))(
            transformer(form)
        )
        for f in (stepped, lambda model: forced_logits(model, SOURCE, previous))
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), found, expected)


@pytest.mark.contract
@pytest.mark.parametrize("form", FORMS)
def test_texts_packed_end_to_end_are_read_as_each_is_alone(form):
    model, texts = transformer(form), [[3, 4, 5], [5, 0, 7, 9], [6], [8] * 11]
    encoding = packing.encode_texts(model, texts)[1]
    alone, _ = jax.jit(type(model).init)(model, SOURCE[:4])
    packed = model.memory_of(SOURCE[:4], encoding)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), packed, alone)


@pytest.mark.contract
@pytest.mark.parametrize("form", QUICK)
def test_a_long_text_is_read_in_parts_with_the_same_result(form, monkeypatch):
    text = np.random.default_rng(0).integers(20, size=450).tolist()
    (in_parts,) = packing.encode_texts(transformer(form), [text])
    monkeypatch.setattr(attention, "_SHORT", 2000)
    jax.clear_caches()
    np.testing.assert_allclose(
        in_parts, *packing.encode_texts(transformer(form), [text]), atol=1e-4
    )
