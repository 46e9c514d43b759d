import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.metrics import corpus_score, default_metrics

WORDS = st.lists(st.sampled_from(["a", "b", "ab", "c."]), min_size=1, max_size=6).map(tuple)


@functools.cache
def edits(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4))
def test_rates_equal_their_definitions(pairs):
    outputs, references = [" ".join(a) for a, _ in pairs], [["  ".join(b)] for _, b in pairs]
    wer = sum(edits(a, b) for a, b in pairs) / sum(len(b) for _, b in pairs)
    ser = sum(a != b for a, b in pairs) / len(pairs)
    assert corpus_score("wer", outputs, references) == pytest.approx(100 * wer)
    assert corpus_score("ser", outputs, references) == pytest.approx(100 * ser)
    texts = [(output, own[0]) for output, own in zip(outputs, references, strict=True)]
    cer = sum(edits(a, b) for a, b in texts) / sum(len(b) for _, b in texts)
    assert corpus_score("cer", outputs, references) == pytest.approx(100 * cer)


def test_the_nearest_reference_counts():
    references = [["T AH M EY T OW", "T AH M AA T OW"], ["R IY D", "R EH D IY NG"]]
    outputs = ["T AH M AA T OW", "R IY"]
    assert corpus_score("wer", outputs, references) == pytest.approx(100 / 9)
    assert corpus_score("ser", outputs, references) == 50


def test_top_k_accuracy_looks_no_further_than_k():
    lists, references = [["a", "b", "c"], ["b", "a"], ["c", "b", "a"], ["b"]], ["a"] * 4
    scores = [corpus_score(f"top-{k}-accuracy", lists, references) for k in (1, 2, 3, 10)]
    assert scores == [25, 50, 75, 75]


def test_phones_are_judged_right_or_wrong_by_default():
    assert default_metrics([["a b ɑ̃ d ɔ̃"], ["ʃ j ɛ̃ t"]]) == ("accuracy", "wer")
    assert default_metrics([["AH0 B " * 20]]) == ("wer", "accuracy")


def test_case_and_characters():
    assert corpus_score("wer", ["The cat"], [["the cat"]]) == 50
    assert corpus_score("wer", ["The cat"], [["the cat"]], lowercase=True) == 0
    assert corpus_score("wer", ["cart"], [["card"]], tokenizer="char") == 25
