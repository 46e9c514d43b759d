import random

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.errors import InputError
from jaxgen.metrics.pairwise import pairwise

UTILITIES = "chrf", "bleu"
TEXT = st.lists(st.sampled_from(["a", "A", "ab", "aaa", "ü", "b.", "😀"]), max_size=9).map(" ".join)
TEXTS = st.lists(TEXT, min_size=1, max_size=5)


def sentence_scores(name, candidates, references):
    score = getattr(sacrebleu, f"sentence_{name}")
    return [[score(text, [reference]).score for reference in references] for text in candidates]


@pytest.mark.parametrize("name", UTILITIES)
@given(candidates=TEXTS, others=TEXTS)
def test_equals_sacrebleus_sentence_scores(name, candidates, others):
    references = others + candidates[::2]
    expected = sentence_scores(name, candidates, references)
    np.testing.assert_allclose(pairwise(name, candidates, references), expected, atol=1e-9)


@pytest.mark.parametrize("name", UTILITIES)
def test_hundreds_of_shared_ngrams_in_small_blocks(name, monkeypatch):
    monkeypatch.setattr("jaxgen.metrics.ngram_metric._PAIRS_AT_ONCE", 6)
    choose = random.Random(0).choices
    texts = [" ".join(choose(["the", "dog", "and", "cat", "a"], k=150)) for _ in range(3)]
    np.testing.assert_allclose(pairwise(name, texts, texts), sentence_scores(name, texts, texts))


@pytest.mark.parametrize("name", UTILITIES)
def test_options_and_edges(name):
    assert pairwise(name, ["A Dog"], ["a dog"], lowercase=True).item() == pytest.approx(100)
    assert 30 < pairwise(name, ["今天北京的天气不错"], ["今天北京的天气很好"]).item() < 100
    assert pairwise(name, [], ["a"]).shape == (0, 1)
    assert pairwise(name, [""], [""]).tolist() == [[0]]


def test_an_unknown_utility_lists_the_known():
    with pytest.raises(InputError, match="bleu, chrf"):
        pairwise("comet", ["a"], ["a"])
