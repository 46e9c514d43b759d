"""A tiny random language model: its files, its prompts, its window and its own settings."""

import json
import re

import numpy as np
import pytest
import tokenizers
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.cli.main import app
from jaxgen.constraints import Regex
from jaxgen.generation.decoders import make_decoder
from tests.pretrained.tiny_llama import END, END_OF_TURN, POSITIONS, plain_log_probs, save_llama

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    return f"hf:{save_llama(tmp_path_factory.mktemp('llama'))}"


@pytest.fixture(scope="module")
def generator(name):
    return jaxgen.load(name)


def read(generator, line):
    """All that the model reads for a line."""
    (ids,) = generator.intake()([line])
    return generator.source.tokenizer.decode(ids)


def test_outputs_have_the_plain_log_probabilities_and_end_with_the_window(generator, caplog):
    lines = ["e\u0301  a\n", "", "x" * (POSITIONS - 3)]
    endless = decoding.Greedy(processors=(decoding.MinLength(length=99),))
    first, blank, last = (outputs[0] for outputs in generator.stream(lines, endless))
    assert [len(one.tokens) for one in (first, blank, last)] == [POSITIONS - 7, 0, 3]
    for line, output in (lines[0], first), (lines[2], last):
        expected = plain_log_probs(generator.source.tokenizer.encode(line), output.tokens)
        assert output.log_prob == pytest.approx(expected.sum(), abs=1e-4)
    assert "2 outputs were truncated where the model's positions end" in caplog.text


def test_added_tokens_keep_their_ids_in_the_format_of_tokenizers_1(tmp_path):
    path = save_llama(tmp_path) / "tokenizer.json"
    tokenizer = tokenizers.Tokenizer(tokenizers.Tokenizer.from_file(path).model)
    tokenizer.add_special_tokens(["<end>", "<turn>"])
    tokenizer.save(path)
    target = jaxgen.load(f"hf:{tmp_path}").target
    assert target.eos_ids == (END_OF_TURN, END)
    assert target.tokenizer.textless == {END, END_OF_TURN}


def test_the_tokenizers_end_token_closes_a_target_and_spare_ids_are_banned(generator):
    assert generator.model.eos_ids == (END_OF_TURN, END)
    assert generator.target.encode([""]) == [[END_OF_TURN]]
    assert generator.target.special_ids == (258, 259)


def test_pieces_know_their_bytes(generator):
    text, target = "ü 中\n", generator.target
    ids = generator.target_pieces(text)
    assert [target.piece_bytes[token] for token in ids] == [bytes([n]) for n in text.encode()]
    assert "".join(target.pieces[token] for token in ids) == "<0xC3><0xBC>▁<0xE4><0xB8><0xAD><0x0A>"
    assert target.decode([[*ids, END]]) == [text]


def test_an_output_continues_the_prompt_only_outside_a_chat(name, generator):
    assert generator.target.continues_text
    assert not jaxgen.load(name, chat=True).target.continues_text


def test_a_template_is_filled_first_and_the_chat_wraps_it(name):
    generator = jaxgen.load(name, template="{a}: {source}?", chat=True)
    assert read(generator, " b{source}") == "[{a}:  b{source}?<turn>]\n"
    assert generator.is_blank(*generator.intake()([" "]))


def test_a_saved_template_is_the_default(tmp_path):
    name, saved = f"hf:{save_llama(tmp_path)}", tmp_path / "jaxgen_text.json"
    saved.write_text('{"template": "{source}="}')
    assert read(jaxgen.load(name), "a") == "a="
    assert read(jaxgen.load(name, template="{source}"), "a") == "a"
    saved.write_text('{"template": "="}')
    with pytest.raises(InputError, match=r"jaxgen_text\.json: .* has no \{source\}"):
        jaxgen.load(name)


def test_a_cut_prompt_keeps_its_frame_and_leaves_room_to_answer(name):
    generator = jaxgen.load(name, template="Q{source}A:", chat=True, truncate=True)
    assert read(generator, "ab\n" * 999) == "[Qab\nabA:<turn>]\n"


def test_a_prompt_past_the_window_is_refused(name, generator):
    with pytest.raises(InputError, match=r"line 2: over the limit of 23 .* no more positions"):
        jaxgen.load(name, max_tokens=100).generate(["a", "a" * POSITIONS])
    with pytest.raises(InputError, match="do not fit the model's 24 positions"):
        generator.score(["a" * 20], ["b" * 4])


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        (None, "has no chat template"),
        ("{% if %}", "chat template .* failed"),
        ("{{ raise_exception('Give a system message') }}", "Give a system message"),
        ("{{ messages.append(1) }}", "unsafe"),
    ],
)
def test_a_chat_template_that_cannot_serve_is_refused(chat, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(jaxgen.load(f"hf:{save_llama(tmp_path, chat=chat)}", chat=True), "a")


def test_a_template_needs_its_slot(name):
    with pytest.raises(InputError, match=r"has no \{source\}"):
        jaxgen.load(name, template="Summarize: {text}")


def test_the_models_settings_are_defaults_and_the_unsupported_are_named(tmp_path, caplog):
    own = {"num_beams": 3, "length_penalty": 2, "max_new_tokens": 7, "early_stopping": True}
    generator = jaxgen.load(f"hf:{save_llama(tmp_path, own | {'stop_strings': ['.']})}")
    assert "not applied: stop_strings=['.']" in caplog.text
    beam = generator.default_decoder()
    assert (beam.width, beam.alpha, generator.limit(beam, 1), beam.stop) == (3, 2, 7, "finished")
    assert make_decoder(None, {"width": "2"}, generator).width == 2
    assert make_decoder("astar", {}, generator) == decoding.AStar(alpha=2)


@pytest.fixture(scope="module")
def terse(tmp_path_factory):
    own = {"num_beams": 2, "max_new_tokens": 4, "min_new_tokens": 3, "no_repeat_ngram_size": 2}
    return jaxgen.load(f"hf:{save_llama(tmp_path_factory.mktemp('terse'), own)}")


@pytest.mark.parametrize(
    ("settings", "limit"), [({}, 4), ({"min_length": 6}, 10), ({"prefix": "abcde"}, 9)]
)
def test_the_models_own_limit_grows_only_where_it_must(terse, settings, limit):
    assert terse.limit(make_decoder(None, settings, terse), 1) == limit


def test_the_models_own_masks_yield_only_to_a_constraint_on_the_whole_output(terse):
    assert make_decoder(None, {"regex": "a"}, terse).processors == (Regex("a"),)
    assert make_decoder(None, {"banned": "a"}, terse).processors[0] == decoding.MinLength(length=3)


@pytest.mark.contract
def test_a_constraint_may_be_shorter_than_the_models_own_minimum(terse, tmp_path):
    (path := tmp_path / "regexes").write_text("a\n a\n")
    beam = make_decoder(None, {"regex_per_line": path}, terse)
    assert terse.generate(["b", "b"], beam) == ["a", " a"]


@pytest.mark.contract
def test_a_constraint_gets_room_past_the_models_own_limit(terse):
    assert terse.generate(["b"], make_decoder(None, {"regex": "a{6}"}, terse)) == ["aaaaaa"]


def test_a_language_model_is_greedy_unless_it_asks_to_sample(generator, tmp_path):
    assert type(generator.default_decoder()) is decoding.Greedy
    folder = save_llama(tmp_path, {"do_sample": True, "temperature": 0.5})
    sampler = jaxgen.load(f"hf:{folder}").default_decoder()
    assert (type(sampler), sampler.temperature, sampler.top_k) == (decoding.Sample, 0.5, 50)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mamba"}, "is a 'mamba' model"),
        ({"architectures": ["LlamaForTokenClassification"]}, "LlamaForTokenClassification"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "rope_type='longrope' is not supported"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"model_type": "qwen2", "architectures": [], "use_sliding_window": True}, "sliding"),
        ({"model_type": "bart", "architectures": [], "encoder_ffn_dim": 8}, "encoder_ffn_dim"),
        ({"num_key_value_heads": 3}, "num_key_value_heads"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxgen.load(f"hf:{save_llama(tmp_path, **changes)}")


def test_a_pickle_is_not_read(tmp_path):
    (save_llama(tmp_path) / "model.safetensors.index.json").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"pytorch_model\.bin is never read"):
        jaxgen.load(f"hf:{tmp_path}")


@pytest.mark.contract
def test_line_breaks_survive_in_jsonl_but_not_in_text(name, tmp_path):
    (source := tmp_path / "source").write_text("a\nb\n")
    words = ["generate", name, "--chat", "-i", str(source), "-s", r"regex=ü\n中"]
    text, jsonl = (
        CliRunner().invoke(app, [*words, "--format", format], catch_exceptions=False).stdout
        for format in ("text", "jsonl")
    )
    assert text == "ü 中\nü 中\n"
    assert [json.loads(row)["text"] for row in jsonl.splitlines()] == ["ü\n中"] * 2


@pytest.mark.contract
@pytest.mark.parametrize(
    ("decoder", "settings"), [("mbr", {"samples": 4}), ("smc", {"particles": 4})]
)
def test_samplers_spell_characters_in_bytes(decoder, settings, generator):
    search = make_decoder(decoder, {"regex": "[äö]{2}", **settings}, generator)
    ((output, *_),) = generator.stream(["a"], search)
    assert re.fullmatch("[äö]{2}", output.text)
    assert ("constraint_log_prob" in output.as_json()) == (decoder == "smc")


@pytest.mark.contract
def test_scores_and_the_tree_page_read_the_prompt_as_given(generator, tmp_path):
    prompt, (target,) = generator.source.tokenizer.encode("a\n"), generator.target.encode([" é"])
    expected = plain_log_probs(prompt, target).sum()
    np.testing.assert_allclose(generator.score(["a\n"], [" é"]), expected, atol=1e-4)

    beam = decoding.Beam(width=2, processors=(Regex(" é"),))
    output = jaxgen.inspect(generator, "a\n", beam, out=tmp_path / "page.html", ref=" é")
    assert output.text == " é"
    assert re.search(r'"source": ?\["a", ?"[^"]*0x0A', (tmp_path / "page.html").read_text("utf-8"))
