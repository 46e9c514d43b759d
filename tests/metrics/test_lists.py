"""N-best and sample lists, against sacreBLEU, brute force and worked examples."""

import json
import random

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from jaxgen import InputError, metrics
from jaxgen.metrics.evaluation import evaluate, evaluate_files
from jaxgen.metrics.files import read_lists
from jaxgen.metrics.lengths import length_groups

TEXTS = st.lists(st.sampled_from("abc"), max_size=8).map(" ".join)
LISTS = [["a dog runs home fast", "a cat runs", "a dog runs home"], ["two men sit on a bench"]]
REFERENCES = ["a dog runs home", "two men sit on the bench"]


def rows_of(lists):
    numbered = (
        (line, *each) for line, texts in enumerate(lists, 1) for each in enumerate(texts, 1)
    )
    return [{"line": line, "rank": rank, "text": text} for line, rank, text in numbered]


@pytest.fixture
def write(tmp_path):
    def write(name, rows):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / name

    return write


def scores(lists, names):
    (found,) = evaluate([lists], None, names, resamples=100)
    return [entry["score"] for entry in found.values()]


@given(st.lists(TEXTS, min_size=2, max_size=6))
def test_self_bleu_is_sacrebleus_against_the_others(texts):
    each = [
        sacrebleu.sentence_bleu(text, texts[:place] + texts[place + 1 :]).score
        for place, text in enumerate(texts)
    ]
    assert scores([texts, ["alone"]], "self-bleu") == pytest.approx([np.mean(each)])


@given(st.lists(st.tuples(st.lists(TEXTS, min_size=1, max_size=4), TEXTS.filter(bool)), min_size=1))
def test_the_oracle_takes_each_best_sentence(segments):
    lists, references = zip(*segments, strict=True)
    best = [
        max(texts, key=lambda text: round(sacrebleu.sentence_chrf(text, [reference]).score, 9))
        for texts, reference in segments
    ]
    expected = sacrebleu.corpus_chrf(best, [references]).score
    assert metrics.corpus_score("oracle-chrf", lists, references) == pytest.approx(expected)


def test_the_oracle_of_an_error_rate_is_the_lowest():
    (found,) = evaluate([LISTS], REFERENCES, ["wer", "distinct-1"], oracle=True)
    assert list(found) == ["wer", "distinct-1", "oracle-wer"]
    assert (found["wer"]["score"], found["oracle-wer"]["score"]) == (20, 10)


def test_distinct_and_repetition_on_worked_examples():
    lists = [["a b a b a b", "a c"], ["a"]]
    found = scores(lists, ["distinct-1", "distinct-2", "repetition", "repetition-1"])
    assert found == pytest.approx([(300 / 8 + 100) / 2, 50, 100 / 3 / 4, 400 / 6 / 4])
    assert evaluate([lists], metrics="distinct-1")[0]["distinct-1"]["corpus"] == 300 / 9


def test_self_bleu_needs_lists_and_other_metrics_need_references():
    assert list(evaluate(["a", "b"], diversity=True)[0]) == [
        "distinct-1",
        "distinct-2",
        "repetition",
    ]
    with pytest.raises(InputError, match="each source has only one"):
        evaluate(["a", "b"], metrics="self-bleu")
    with pytest.raises(InputError, match="Give references"):
        evaluate(["a", "b"])


def test_a_group_of_lengths_scores_as_its_segments_alone():
    sources = ["w " * length for length in (9, 2, 3, 8)]
    systems = {"old": ["a b", "c d", "e", "f"], "new": ["a b", "c", "e f", "g h"]}
    references = ["a b", "c d", "e f", "g h"]
    results = evaluate(systems, references, "chrf", sources=sources, length_edges="5")
    alone = evaluate([texts[1:3] for texts in systems.values()], references[1:3], "chrf")
    short = results[1]["chrf"]["by_length"]["2-3 words"]
    assert short.items() - alone[1]["chrf"].items() == {("segments", 2)}
    assert [(row["sources"], row["system"]) for row in results.table.rows[1:4]] == [
        ("all", "new"), ("2-3 words", "old"), ("2-3 words", "new"),
    ]  # fmt: skip
    assert "8-9 words         2  100.00" in str(results)


def test_a_notebook_shows_the_scores_and_keeps_names_as_text():
    results = evaluate({"<b>": LISTS}, REFERENCES, "wer", oracle=True)
    page = results._repr_html_()
    assert "&lt;b&gt;" in page and "oracle WER" in page and "20.00 (16.67, 25.00)" in page
    assert json.loads(json.dumps(results)) == results


def test_default_groups_are_quartiles_and_single_words_count_characters():
    groups = length_groups(["x" * length for length in range(1, 9)])
    assert list(groups) == [f"{n}-{n + 1} characters" for n in (1, 3, 5, 7)]
    with pytest.raises(InputError, match="whole numbers"):
        length_groups(["a"], "ten")


@pytest.mark.parametrize("name", ["out.jsonl", "out"])
def test_rows_are_read_by_line_and_rank_in_any_order(write, name):
    rows = [*rows_of(LISTS), {"text": "", "line": 2.0, "rank": "5", "status": "empty"}]
    random.Random(0).shuffle(rows)
    assert read_lists(write(name, rows)) == LISTS
    found = evaluate_files(write(name, rows), write("ref", REFERENCES), oracle=True)
    assert found == evaluate([LISTS], REFERENCES, oracle=True)


def test_outputs_that_are_json_stay_text(write):
    texts = ['{"text": "\\"line\\": 1, \\"rank\\": 1"}', '{"line": 1, "rank": 1}']
    assert read_lists(write("out", texts)) == [[text] for text in texts]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"line": 1, "rank": 2, "text": "x"}, "two hypotheses with line 1 and rank 2"),
        ({"line": 10**12, "rank": 1, "text": "x"}, "no hypothesis for line 3"),
        ({"line": 0, "rank": 1, "text": "x"}, "line 5: 'line' must be a whole number from 1"),
        ({"line": 3, "rank": 1, "text": None}, "Expected text .* line 5"),
        ({"line": 3, "text": "x"}, "line 5: a hypothesis needs"),
    ],
)
def test_a_bad_row_is_named(write, row, message):
    with pytest.raises(InputError, match=message):
        read_lists(write("out.jsonl", [*rows_of(LISTS), row]))
