"""A model that was trained elsewhere, as a generator."""

import dataclasses
import math

import numpy as np
import pytest
import tokenizers
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding, user_code
from jaxgen.cli.main import app
from jaxgen.constraints import Regex
from jaxgen.generation import fields
from jaxgen.generation.constraining import with_automata
from jaxgen.generation.decoders import make_decoder
from tests.constraints.walking import accepted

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


def test_the_outputs_may_have_a_tokenizer_of_their_own(file):
    class Capitals:
        def encode(self, text):
            return [3 + "ABC".index(letter) for letter in text]

        def decode(self, ids):
            return "".join({3: "A", 4: "B", 5: "C"}[token] for token in ids)

    model, letters = (user_code.resolve(f"{file}:{name}") for name in ("model", "Letters"))
    generator = jaxgen.make_generator(model, letters(), Capitals(), pad_id=0)
    assert generator.generate(["aab"], decoding.Greedy()) == ["BAA"]
    assert generator.source.pieces == []


@pytest.mark.parametrize("compiled", [False, True])
def test_the_librarys_tokenizer_frames_a_source_and_neither_pads_nor_cuts_it(file, compiled):
    ids = {piece: n for n, piece in enumerate(["?", "<s>", "</s>", *"abc"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    frame = [{"ids": [1]}, {"seq": "A"}, {"ids": [2]}]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(frame)
    tokenizer.padding, tokenizer.truncation = tokenizers.Padding(length=9), tokenizers.Truncation(3)
    given = tokenizer.compile() if compiled else tokenizer
    source = jaxgen.make_generator(user_code.resolve(f"{file}:model"), given, pad_id=0).source
    assert source.encode(["a b c d"]) == [[1, 3, 4, 5, 0, 2]]
    assert source.unknown_id == 0
    assert tokenizer.padding and tokenizer.truncation


def test_a_prefix_follows_a_forced_opening_and_precedes_contrast(file):
    plain = jaxgen.load(f"{file}:generator")
    target = dataclasses.replace(plain.target, opening=(1,), forced=(1,))
    generator = dataclasses.replace(plain, target=target)
    settings = {"prefix": "c", "contrast": plain.model, "plausibility": 0.5}
    ((output,),) = generator.stream(["bab"], make_decoder("greedy", settings, generator))
    assert output.tokens == [1, 5, 4, 2]


def test_an_opening_that_is_not_forced_may_be_written_under_a_constraint(file):
    target = dataclasses.replace(jaxgen.load(f"{file}:generator").target, opening=(1,))
    ((_, decoder),) = with_automata(
        decoding.Greedy(processors=(Regex("b"),)), target, lambda: [""], 1
    )
    assert accepted(decoder.processors[0].tables, 3).keys() == {(4,), (1, 4)}


def test_a_second_model_is_trusted_only_if_the_first_was(file, monkeypatch):
    asked = []

    def load(run, trust_code, **languages):
        asked.append(trust_code)
        return jaxgen.load(run)

    monkeypatch.setattr(fields, "load", load)
    for trusted in False, True:
        generator = jaxgen.load(f"{file}:generator", trust_code=trusted)
        make_decoder("greedy", {"fusion": f"{file}:generator"}, generator)
    assert asked == [False, True]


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
