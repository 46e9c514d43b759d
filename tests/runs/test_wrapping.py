"""A model that was trained elsewhere, as a generator."""

import math

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding, user_code
from jaxgen.cli.main import app

REVERSER = '''
import jax.numpy as jnp

import jaxgen
from jaxgen import decoding


class Letters:
    def encode(self, text):
        return [3 + "abc".index(letter) for letter in text]

    def decode(self, ids):
        return "".join("abc"[token - 3] for token in ids)


def step(params, source, state, token, position):
    """Gives 5/10 to the right token, and 1/10 to each other."""
    left = (source > 0).sum() - position
    right = jnp.where(left > 0, source[left - 1], 2)
    return jnp.log(jnp.where(jnp.arange(6) == right, 5.0, 1.0)), state


model = decoding.FunctionModel(
    None, init=lambda params, source: (source, None), step=step, bos_id=1, eos_id=2
)


def generator():
    return jaxgen.make_generator(model, Letters(), pad_id=0)
'''


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("own") / "reverser.py").write_text(REVERSER)
    return path


def test_it_generates_and_scores(file):
    generator = jaxgen.load(f"{file}:generator", template="c{source}")
    assert generator.generate(["aab", ""], decoding.Greedy()) == ["baac", ""]
    np.testing.assert_allclose(generator.score(["a"], ["ab"]), math.log(0.5 * 0.1 * 0.5), 1e-5)


def test_what_is_no_generator_or_tokenizer_is_refused(file):
    model = user_code.resolve(f"{file}:model")
    with pytest.raises(InputError, match="gives a FunctionModel"):
        jaxgen.load(f"{file}:model")
    with pytest.raises(InputError, match="has no pad_id"):
        jaxgen.make_generator(model, {})
    with pytest.raises(InputError, match="A dict is no tokenizer"):
        jaxgen.make_generator(model, {}, pad_id=0)
    with pytest.raises(InputError, match="no linear layers"):
        jaxgen.load(f"{file}:generator", precision="int8")


@pytest.mark.contract
def test_every_command_takes_it(file, tmp_path):
    def invoke(command, *arguments):
        words = [command, f"{file}:generator", *map(str, arguments)]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    (source := tmp_path / "source").write_text("abc\nbb\n")
    assert invoke("generate", "-i", source) == "cba\nbb\n"
    (ref := tmp_path / "ref").write_text("cba\nbb\n")
    out = tmp_path / "study"
    invoke("ablate", "--source", source, "--ref", ref, "--out", out, "-s", "width=1,2")
    assert len((out / "results.csv").read_text().splitlines()) == 3
    invoke("inspect", "abc", "-o", tmp_path / "page.html")
    assert "cba" in (tmp_path / "page.html").read_text("utf-8")
