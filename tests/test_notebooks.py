"""What someone at a Python prompt tries first."""

import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.cli.main import app
from jaxgen.settings import nest
from tests.toy_corpus import TINY, toy_pairs


@pytest.fixture(scope="module")
def generator(tiny_run):
    return jaxgen.load(tiny_run)


def test_a_generator_prints_in_one_line(generator):
    assert repr(generator).startswith("<Generator: Seq2Seq of 16,240 parameters")
    assert len(repr(generator)) < 100


def test_generate_takes_a_decoders_name_and_settings(generator):
    assert generator.generate(["der Hund läuft"], "greedy", max_length=3) == ["the dog"]


@pytest.mark.parametrize(
    ("key", "value", "ours"),
    [("num_beams", 4, "width"), ("beam_size", 4, "width"), ("length_penalty", 0.6, "alpha=0.6")],
)
def test_another_tools_setting_points_to_ours(generator, tiny_run, tmp_path, key, value, ours):
    with pytest.raises(InputError, match=ours):
        generator.generate(["Hund"], **{key: value})
    with pytest.raises(InputError, match=ours):
        jaxgen.ablate(generator, ["Hund"], ["dog"], out=tmp_path / "out", grid={key: [value]})
    with pytest.raises(decoding.DecodingError, match=ours):
        decoding.Beam(**{key: value})
    for flags in ["-s", f"{key}={value}"], [f"--{key.replace('_', '-')}", str(value)]:
        with pytest.raises(InputError, match=ours.partition("=")[0]):
            CliRunner().invoke(app, ["generate", str(tiny_run), *flags], catch_exceptions=False)


def test_a_users_decoder_may_have_a_field_of_such_a_name():
    class Mine(decoding.Greedy):
        beam_size: int = 1

    assert Mine(beam_size=3).beam_size == 3


def test_a_dictionary_and_pairs_train_the_run_that_files_do(generator, tmp_path):
    def train():
        pairs = {"pairs": iter(toy_pairs(600, 0)), "valid_pairs": toy_pairs(40, 1)}
        return jaxgen.train(
            nest(TINY | {"data.dataset": "multi30k"}), out=tmp_path / "run", **pairs
        )

    pair = ["der Hund"], ["the door"]
    assert jaxgen.load(train()).score(*pair) == generator.score(*pair)
    assert train() == tmp_path / "run"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pairs": ["ab", "cd"]}, r"pairs\[0\] is 'ab', and not a source with its target"),
        ({"pairs": [("a", "b"), ("c", None)]}, r"Expected text as pairs\[1\]\[1\]"),
        ({"config": {"data": {"pairs": [("a", "b")]}}}, r"train\(pairs="),
        ({"config": {"epochs": 1}}, "Did you mean 'training.epochs'"),
    ],
)
def test_a_mistake_in_the_pairs_or_the_dictionary_is_named(given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxgen.train(out=tmp_path / "run", **given)
    assert not (tmp_path / "run").exists()
