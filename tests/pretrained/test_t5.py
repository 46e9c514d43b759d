"""A tiny random T5 against plain numpy, and through everything that takes a run."""

import json
import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.cli.main import app
from jaxgen.constraints import Regex
from jaxgen.runs.digest import digest
from jaxgen.testing import check_model
from tests.decoding.toys import outputs_of, stepped_log_probs
from tests.pretrained.tiny_t5 import plain_log_probs, save_t5

pytestmark = pytest.mark.usefixtures("quick_compiles")

LINES = ["a b c", "", "cab ba", "b"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="module")
def generator(folder):
    return jaxgen.load(f"hf:{folder}")


@pytest.mark.parametrize(
    ("flan", "source_length"), [(True, 15), pytest.param(False, 300, marks=pytest.mark.slow)]
)
def test_cached_steps_on_a_padded_source_equal_one_plain_pass(flan, source_length, tmp_path):
    model = jaxgen.load(f"hf:{save_t5(tmp_path, flan)}").model.with_max_length(15)
    random = np.random.default_rng(0)
    source, target = (random.integers(1, 12, n).tolist() for n in (source_length, 15))
    found = stepped_log_probs(model, np.int32([*source, -1, -1]), target)
    np.testing.assert_allclose(found, plain_log_probs(tmp_path, source, target), atol=1e-4)


def test_int8_steps_stay_near_the_plain_pass(folder):
    model = jaxgen.load(f"hf:{folder}", precision="int8").model.with_max_length(4)
    source, target = [4, 5, 6, 1], [7, 8, 4, 1]
    found = stepped_log_probs(model, np.int32(source), target)
    assert 1e-4 < np.abs(found - plain_log_probs(folder, source, target)).max() < 0.3


def test_a_beam_in_refilled_slots_keeps_each_cache_with_its_hypothesis(folder, generator):
    sources = np.random.default_rng(1).integers(1, 10, (5, 4), np.int32)
    beam = decoding.Beam(
        width=3, n_best=3, max_length=14, processors=(decoding.MinLength(length=9),)
    )
    found = decoding.decode(beam, generator.model, sources, limits=[14, 3, 11, 6, 14], slots=2)
    for row, source in enumerate(sources):
        expected = [plain_log_probs(folder, source, y).sum() for y in outputs_of(found, row)]
        np.testing.assert_allclose(found.log_probs[row], expected, atol=1e-4)


def test_the_vocabulary_keeps_sentinels_and_hides_what_is_not_text(generator):
    vocabulary = generator.target
    assert vocabulary.encode(["a bc", "", "z"]) == [[4, 5, 8, 1], [1], [3, 2, 1]]
    assert vocabulary.decode([[4, 9, 5, 2, 11, 1, 0], []]) == ["a<extra_id_0> b", ""]
    assert (len(vocabulary.pieces), vocabulary.special_ids) == (12, (10, 11))


def test_the_digest_follows_the_weights(folder, generator, tmp_path):
    assert digest(generator.model) == digest(jaxgen.load(f"hf:{folder}").model)
    weights = load_file(save_t5(tmp_path) / "model.safetensors")
    weights["decoder.final_layer_norm.weight"][0] += 1
    save_file(weights, tmp_path / "model.safetensors")
    assert digest(generator.model) != digest(jaxgen.load(f"hf:{tmp_path}").model)


@pytest.mark.parametrize("name", ["encoder.embed_tokens", "decoder.embed_tokens", "lm_head"])
def test_a_tied_table_is_found_under_any_of_its_names(name, generator, tmp_path):
    weights = load_file(save_t5(tmp_path) / "model.safetensors")
    weights[f"{name}.weight"] = weights.pop("shared.weight")
    save_file(weights, tmp_path / "model.safetensors")
    assert digest(jaxgen.load(f"hf:{tmp_path}").model) == digest(generator.model)


def test_transformers_5_says_apart_whether_outputs_are_scaled(tmp_path):
    save_t5(tmp_path, flan=True, tie_word_embeddings=True, scale_decoder_outputs=False)
    assert jaxgen.load(f"hf:{tmp_path}").model.config.output_scale == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["T5EncoderModel"]}, "T5EncoderModel"),
        ({"feed_forward_proj": "mish"}, "feed_forward_proj='mish'"),
        ({"num_layers": 2}, "lacks the weight 'decoder.block.1"),
        ({"d_ff": 7}, r"has shape \(8, 10\), but config.json implies \(8, 7\)"),
        ({"vocab_size": 9}, "the tokenizer has 10 pieces, and the model only 9"),
    ],
)
def test_what_cannot_be_loaded_is_refused_by_name(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxgen.load(f"hf:{save_t5(tmp_path, **changes)}")


def test_a_missing_name_is_refused():
    with pytest.raises(InputError, match="hf:google-t5/t5-small"):
        jaxgen.load("hf:")


@pytest.mark.slow
def test_it_keeps_the_contract(generator):
    check_model(generator.model, np.int32([[4, 5, 1], [6, 1, -1]]), max_length=9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "decoder",
    [
        decoding.AStar(width=2, frontier=64, budget=100),
        decoding.HillClimb(candidates=2),
        decoding.DiverseBeam(width=4, groups=2),
        decoding.StochasticBeam(width=3),
        decoding.MBR(sampler=decoding.Sample(samples=4)),
    ],
    ids=lambda decoder: type(decoder).__name__,
)
def test_other_decoders_report_true_log_probabilities(decoder, folder, generator):
    pattern = "a[abc ]{6,9}c"
    decoder = type(decoder)(**vars(decoder) | {"processors": (Regex(pattern),)})
    first, blank, *_ = generator.stream(LINES, decoder)
    expected = plain_log_probs(folder, [4, 5, 3, 8, 1], first[0].tokens).sum()
    assert first[0].log_prob == pytest.approx(expected, abs=1e-4)
    assert re.fullmatch(pattern, first[0].text)
    assert blank[0].text == ""


@pytest.mark.slow
def test_every_command_takes_it(folder, generator, tmp_path):
    def invoke(command, *arguments):
        words = [command, f"hf:{folder}", *map(str, arguments)]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    (source := tmp_path / "source").write_text("\n".join(LINES))
    rows = list(map(json.loads, invoke("generate", "-i", source, "--format", "jsonl").splitlines()))
    assert [row["text"] for row in rows] == generator.generate(LINES)

    expected = [plain_log_probs(folder, ids, ids).sum() for ids in generator.source.encode(LINES)]
    scores = invoke("score", "--source", source, "--target", source).split()
    np.testing.assert_allclose(list(map(float, scores)), expected, atol=1e-4)

    invoke("ablate", "--source", source, "--ref", source, "--out", tmp_path, "-s", "alpha=0,1")
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 3
    invoke("inspect", LINES[0], "-o", tmp_path / "page.html")
    assert rows[0]["text"] in (tmp_path / "page.html").read_text("utf-8")
