"""Published weights on an accelerator: in bfloat16, and in shards."""

import dataclasses
import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxgen
from jaxgen import decoding
from jaxgen.decoding import platforms
from jaxgen.errors import InputError
from jaxgen.models.pretrained import tensors
from tests.pretrained.tiny_llama import WEIGHTS, plain_log_probs, save_llama
from tests.pretrained.tiny_t5 import save_t5

SAVERS = {"llama": save_llama, "t5": lambda folder: save_t5(folder, flan=True)}


@pytest.mark.parametrize("family", SAVERS)
def test_only_bfloat16_matrices_reach_the_device_and_each_once(family, tmp_path, monkeypatch):
    moved, device_put = [], jax.device_put

    def spy(value, *arguments, **options):
        if jax.config.jax_default_device is None:  # The host's arrays are made under one.
            moved.extend(jax.tree.leaves(value))
        return device_put(value, *arguments, **options)

    monkeypatch.setattr(jax, "device_put", spy)
    with platforms.using(platforms.ACCELERATOR):
        model = jaxgen.load(f"hf:{SAVERS[family](tmp_path)}", precision="bfloat16").model
    matrices = [weight for weight in moved if weight.ndim == 2 and weight.shape[1] > 2]
    assert {weight.dtype.name for weight in matrices} == {"bfloat16"}
    assert len(moved) == len(jax.tree.leaves(model)) - 1  # The output layer lends its table.


@pytest.mark.contract
def test_a_search_in_bfloat16_keeps_close_to_plain_numpy_and_lowers(tmp_path):
    source, beam = np.array([[40, 41, 42, -1]]), decoding.Beam(width=3, max_length=10)
    with platforms.using(platforms.ACCELERATOR):
        model = jaxgen.load(f"hf:{save_llama(tmp_path)}", precision="bfloat16").model
        memory, state = jax.eval_shape(model.init, source[0])
        found = decoding.decode(beam, model, source)
        search = jax.jit(lambda source: decoding.decode(beam, model, source).tokens)
        text = jax.export.export(search, platforms=["cuda", "tpu"])(source).mlir_module()
    kept = jax.tree.leaves((memory.layers, state.caches))
    assert {part.dtype.name for part in kept} == {"bfloat16"}
    assert all("xbf16>, " in line for line in text.splitlines() if "stablehlo.dot_general" in line)
    tokens = found.tokens[0, 0, : found.lengths[0, 0]].tolist()
    assert found.log_probs[0, 0] == pytest.approx(plain_log_probs([40, 41, 42], tokens).sum(), 0.02)


def test_weights_that_fit_nowhere_are_refused(tmp_path):
    small = dataclasses.replace(platforms.ACCELERATOR, device_bytes=1000)
    with platforms.using(small), pytest.raises(InputError, match=r"weights take .* precision"):
        jaxgen.load(f"hf:{save_llama(tmp_path)}")


def test_weights_that_the_host_cannot_hold_are_refused_before_they_are_read(tmp_path, monkeypatch):
    name, limit = f"hf:{save_llama(tmp_path)}", tmp_path / "memory.max"
    monkeypatch.setattr(tensors, "_CONTAINER_LIMIT", limit)
    limit.write_text("max\n")
    assert 2**28 < tensors.host_bytes() < 2**50

    limit.write_text(f"{4 * sum(weight.size for weight in WEIGHTS.values()) - 1}\n")
    jaxgen.load(name, precision="bfloat16")
    monkeypatch.delattr(tensors.Tensor, "read_into")
    with pytest.raises(InputError, match=r"this machine has .* or precision bfloat16"):
        jaxgen.load(name)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "precision"), [("llama", "bfloat16"), ("t5", "float32")])
def test_a_model_that_does_not_fit_is_sharded_and_decodes_alike(family, precision, tmp_path):
    name = f"hf:{SAVERS[family](tmp_path)}"
    command = [sys.executable, "-m", "tests.pretrained.four_devices", name, precision]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    whole, sharded = json.loads(subprocess.check_output(command, env=environment))
    assert whole["bytes"][1:] == [0, 0, 0]
    assert all(0.25 <= size / whole["bytes"][0] < 0.3 for size in sharded["bytes"])
    assert sharded["tokens"] == whole["tokens"]
    assert sharded["log_probs"] == pytest.approx(whole["log_probs"], abs=1e-3)
