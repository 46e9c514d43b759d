import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.generation.batching import SPARE_PADDING, Load, map_chunks, plan
from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.spec import ModelSpec
from tests.toy_corpus import toy_pairs

SOURCES = [source for source, _ in toy_pairs(40, seed=9)]


@pytest.fixture(scope="module")
def generator(tiny_run):
    return jaxgen.load(tiny_run)


def test_other_lines_and_their_order_change_no_output(generator):
    together = generator.generate(SOURCES)
    assert generator.generate(SOURCES[::-1]) == together[::-1]
    assert [generator.generate([source])[0] for source in SOURCES[:8]] == together[:8]


def test_search_reports_the_score_of_its_text(generator):
    found = [outputs[0] for outputs in generator.stream(SOURCES)]
    scores = generator.score(SOURCES, [output.text for output in found])
    np.testing.assert_allclose([output.log_prob for output in found], scores, atol=1e-4)


@pytest.mark.contract
def test_int8_stays_near_float32_whatever_the_other_lines(generator, tiny_run):
    rounded = jaxgen.load(tiny_run, precision="int8")
    texts = generator.generate(SOURCES)
    assert rounded.generate(SOURCES) == texts
    exact, near = generator.score(SOURCES, texts), rounded.score(SOURCES, texts)
    assert 1e-5 < np.abs(np.subtract(exact, near)).max() < 0.1
    np.testing.assert_allclose(rounded.score(SOURCES[20:], texts[20:]), near[20:], atol=1e-5)
    with pytest.raises(InputError, match="bfloat16"):
        jaxgen.load(tiny_run, precision="float16")


def test_blank_lines_give_blanks_in_place(generator):
    assert generator.generate(["", "Hund", " \t", "Tür"]) == ["", "dog", "", "door"]
    assert generator.generate([]) == []


def test_streaming_reads_no_further_than_its_window(generator):
    endless = itertools.cycle(["Hund", "Tür"])
    found = itertools.islice(generator.stream(endless, window=3), 5)
    assert [outputs[0].text for outputs in found] == ["dog", "door", "dog", "door", "dog"]


def test_unseen_text_and_truncated_outputs_are_counted(generator, caplog):
    lines = ["der Hund läuft über Wiese", "犬 Hund", "Hund"]
    found = [outputs[0] for outputs in generator.stream(lines, decoding.Greedy(max_length=3))]
    assert [found[0].status, found[2].status] == ["truncated", "finished"]
    assert found[0].text == "the dog"
    assert "1 of 3 lines in the input hold characters or words never seen" in caplog.text
    assert "truncated at the length limit" in caplog.text


def test_a_width_above_the_vocabulary_gives_only_real_distinct_text(generator):
    [found] = generator.stream(["Hund"], decoding.Beam(width=20, n_best=20, max_length=2))
    real = [output.text for output in found if output.status != "empty"]
    assert len(real) == len(set(real)) == 13  # Twelve words, and nothing at all.


def test_a_very_long_line_is_read_whole_and_keeps_its_place(generator):
    lines = ["Hund", "Tür " * 5000, "Tür"]
    found = list(generator.stream(lines, decoding.Greedy(max_length=4), attention=True))
    assert [found[0][0].text, found[2][0].text] == ["dog", "door"]
    assert len(found[1][0].attention[0]) == 5001


def test_a_line_over_the_limit_is_refused_or_cut(generator, caplog):
    lines = ["Hund", "der Hund läuft"]
    with pytest.raises(InputError, match=r"line 2: over the limit of 3 tokens.*with truncate"):
        dataclasses.replace(generator, max_tokens=3).generate(lines)
    cutting = dataclasses.replace(generator, max_tokens=3, truncate=True)
    assert cutting.generate(lines) == ["dog", "the dog"]
    assert "1 of 2 lines in the input were cut" in caplog.text


def test_coverage_is_refused_on_the_plain_form(generator):
    spec = ModelSpec(LSTMSettings(attention="none", hidden_size=4), 16, 16)
    plain = dataclasses.replace(generator, model=spec.assemble(spec.initial_weights(0)))
    with pytest.raises(InputError, match="need a model with attention"):
        plain.generate(["Hund"], decoding.Beam(terms=(decoding.Coverage(weight=1),)))


def test_misuse_is_explained(generator, tmp_path):
    with pytest.raises(InputError, match="list of lines"):
        generator.generate("Hund")
    with pytest.raises(InputError, match="Unknown beam setting 'window'"):
        generator.generate(["Hund"], window=3)
    with pytest.raises(InputError, match="has 2 lines but targets has 1"):
        generator.score(["a", "b"], ["c"])
    with pytest.raises(InputError, match="is not a run"):
        jaxgen.load(tmp_path)


@given(st.lists(st.integers(1, 300), max_size=400), st.sampled_from([1, 5, 500]))
def test_chunks_restore_the_order_and_pad_little_beyond_twice_the_length(lengths, rows):
    found = map_chunks(
        lambda chunk: (chunk.take(lengths), np.full(chunk.size, chunk.length)), lengths, Load(rows)
    )
    assert [length for length, _ in found] == lengths
    assert all(length <= padded for length, padded in found)
    spare = sum(max(padded - max(32, 2 * length), 0) for length, padded in found)
    assert spare <= 4 * SPARE_PADDING  # Of the five lengths, all but the longest may join another.


def test_a_few_short_lines_share_a_program_with_longer_ones_but_many_do_not():
    assert {chunk.length for chunk in plan([5, 40, 100, 200], Load(rows=5))} == {256}
    assert {chunk.length for chunk in plan([5] * 1000 + [5000], Load(rows=5))} == {32, 8192}


def test_the_number_of_shapes_is_bounded():
    random = np.random.default_rng(0)
    windows = (random.integers(1, 256, size).tolist() for size in range(1, 2000, 13))
    shapes = {chunk[1:] for lengths in windows for chunk in plan(lengths, Load(rows=5))}
    assert len(shapes) <= 4 * 3
