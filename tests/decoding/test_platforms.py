"""An accelerator's schedule gives a CPU's outputs, and lowers for GPUs and TPUs."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.decoding import platforms
from tests.decoding import toys
from tests.decoding.test_contract import DECODERS, MAX_LENGTH, MODELS

LINES, SLOTS = 150, 68  # Even A*, which takes a quarter of the slots, refills several at once.
LIMITS = np.random.default_rng(0).integers(0, MAX_LENGTH + 1, LINES)


def pairs():
    kinds = [name for name in DECODERS if name not in ("shrinking", "ctranslate2")]
    every = itertools.product(kinds, ["lstm", "encoder-decoder"])
    for pair in (*every, ("beam", "decoder-only"), ("sample", "decoder-only")):
        yield pytest.param(*pair, marks=pytest.mark.contract)


@pytest.mark.parametrize(("decoder_name", "model_name"), list(pairs()))
def test_each_decoder_runs_alike_and_lowers(decoder_name, model_name):
    decoder = dataclasses.replace(DECODERS[decoder_name], max_length=MAX_LENGTH)
    model, sources = MODELS[model_name](0), toys.make_sources(LINES)
    sources = np.where(sources == toys.PAD, model.pad_id, sources % 3 + 3)

    def decode(sources, slots=SLOTS):
        options = {"limits": LIMITS, "key": jax.random.key(3), "slots": slots}
        return decoding.decode(decoder, model, sources, **options)

    with platforms.using(platforms.ACCELERATOR):
        found = decode(sources)
        export = jax.export.export(jax.jit(lambda x: decode(x)[:5]), platforms=["cuda", "tpu"])
        assert export(sources).out_avals[0].shape == found.tokens.shape
    toys.assert_same(*jax.device_get((found, decode(sources, slots=None))))


def test_many_slots_are_refilled_in_one_iteration():
    """Each source says how long its output is. Rows that start together are one call."""
    started, stepped = [], []

    def record(calls, value):
        def call(values):
            calls.append(values.size)
            return values

        return jax.pure_callback(call, value, value, vmap_method="broadcast_all")

    def step(params, length, state, token, position):
        goes_on = record(stepped, position) + 1 < length
        return jnp.array([0.0, -9, -9]).at[toys.EOS].set(jnp.where(goes_on, -9, 9)), state

    class Counted(decoding.Greedy):
        def start(self, task):
            return super().start(task).only(record(started, task.limit) > 0)

    model = decoding.FunctionModel(None, init=lambda _, x: (x, None), step=step, bos_id=1, eos_id=2)
    lengths = np.random.default_rng(0).integers(0, 20, 1000)
    with platforms.using(platforms.ACCELERATOR):
        found = decoding.decode(Counted(max_length=20), model, lengths, limits=lengths, slots=64)
    np.testing.assert_array_equal(np.asarray(found.lengths)[:, 0], lengths)
    assert started == [4] * -(-np.count_nonzero(lengths) // 4)
    assert lengths.sum() > 0.85 * sum(stepped)


def test_a_jitted_function_is_traced_for_each_platform():
    block = jax.jit(lambda: len(decoding.Cache.empty(1, jnp.zeros(1)).entries))
    with platforms.using(platforms.CPU):
        small = block()
    with platforms.using(platforms.ACCELERATOR):
        assert block() > small
