import gzip
import json
import random
import re
import subprocess
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen import metrics
from jaxgen.metrics import corpus_score
from jaxgen.metrics.files import read_references
from jaxgen.metrics.words import words
from tests.metrics.outputs import read_outputs

ROUGES = ("rouge1", "rouge2", "rougeL", "rougeLsum")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't pay $3.50, Mr_X!", ["don", "t", "pay", "3", "50", "mr", "x"]),
        (unicodedata.normalize("NFD", "Für Ärzte"), ["für", "ärzte"]),
        ("Кошка — спит.", ["кошка", "спит"]),
        ("यह हिन्दी है।", ["यह", "हिन्दी", "है"]),
        ("用Python写３个。", ["用", "python", "写", "3", "个"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
    ],
)
def test_words_of_any_script(text, expected):
    assert words(text) == expected


@given(st.text(st.characters(codec="ascii")), st.booleans())
def test_a_non_ascii_word_leaves_the_others_as_they_were(text, stem):
    assert words(f"{text} é", stem=stem) == [*words(text, stem=stem), "é"]


@pytest.mark.parametrize("name", ROUGES)
@pytest.mark.parametrize(
    "text",
    ["Кошка спит. Пёс лает.", "今天天气很好。", "القطة تنام هنا", "고양이가 잔다", "für Ärzte"],
)
def test_identical_texts_score_100_in_any_script(name, text):
    assert corpus_score(name, [text], [[text]]) == 100


def test_accents_matter():
    assert corpus_score("rouge1", ["für"], [["fär"]]) == 0


def test_lins_worked_examples():
    reference = [["police killed the gunman"]]
    for output, expected in [
        ("police kill the gunman", [75, 100 / 3, 75]),
        ("the gunman kill police", [75, 100 / 3, 50]),
    ]:
        scores = [corpus_score(name, [output], reference, rouge_stem=False) for name in ROUGES[:3]]
        assert scores == pytest.approx(expected)
    metric = metrics.get("rougeLsum")
    union = metric.against([["w1 w2 w3 w4 w5"]]).statistics(["w1 w2 w6 w7 w8\nw1 w3 w8 w9 w5"])
    assert metric.details(union.sum(0)) == pytest.approx({"precision": 40, "recall": 80})


def test_english_is_stemmed_by_default():
    pair = ["dogs running"], [["dog runs"]]
    assert corpus_score("rouge1", *pair) == corpus_score("rouge1", *pair, language="en") == 100
    assert corpus_score("rouge1", *pair, rouge_stem=False) == 0
    assert corpus_score("rouge1", *pair, language="de") == 0


def test_several_references_give_their_mean_or_the_best():
    pair = ["a b", "c"], [["a b", "a x"], ["c"]]
    assert corpus_score("rouge1", *pair) == (75 + 100) / 2
    assert corpus_score("rouge1", *pair, rouge_references="best") == 100


def test_lsum_finds_the_sentences_of_one_line():
    pair = ["Cats sleep. Dogs bark."], [["Dogs bark. Cats sleep."]]
    assert corpus_score("rougeL", *pair) == 50
    assert corpus_score("rougeLsum", *pair) == 100
    assert corpus_score("rougeLsum", *pair, rouge_sentences="lines") == 50
    assert corpus_score("rougeLsum", ["猫睡。狗叫。"], [["狗叫。猫睡。"]]) == 100


def news(public_data):
    """Lead-3 and the highlights of each article, a sentence a line."""
    with gzip.open(public_data / "cnndm/test.tokenized.4490.jsonl.gz", "rt") as file:
        rows = [json.loads(line) for line in file]
    leads = ["\n".join(re.split(r"(?<= [.!?]) ", row["article"])[:3]) for row in rows]
    return leads, [["\n".join(row["highlights"])] for row in rows]


def dialogues(public_data):
    path = public_data / "dialogsum/dialogsum.test.jsonl"
    leads = ["\n".join(text.split("\n")[:3]) for text in read_outputs(path, column="dialogue")]
    return leads, read_references([path], columns=["summary1", "summary2", "summary3"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "expected"), [(news, [37.47, 16.01, 33.90]), (dialogues, [26.95, 6.71, 24.22])]
)
def test_lead_3_gives_the_reference_figures(public_data, corpus, expected):
    pair = corpus(public_data)
    scores = [corpus_score(name, *pair) for name in ("rouge1", "rouge2", "rougeLsum")]
    assert scores == pytest.approx(expected, abs=0.1)


PEER = """
import json, sys
from rouge_score.rouge_scorer import RougeScorer
names, stem, pairs = json.load(sys.stdin)
scorer = RougeScorer(names, use_stemmer=stem)
scores = [scorer.score_multi(references, output) for output, references in pairs]
json.dump({name: [100 * score[name].fmeasure for score in scores] for name in names}, sys.stdout)
"""


@pytest.mark.peer
@pytest.mark.parametrize("stem", [True, False])
def test_equals_rouge_score_on_ascii_text(peer_python, public_data, stem):
    choose = random.Random(0).choices
    pieces = ["a ", "b ", "Dying ", "dies", "\n", ". ", "skies-", "3.5", "_", " "]
    pairs = [("".join(choose(pieces, k=20)), ["".join(choose(pieces, k=20))]) for _ in range(300)]
    for corpus in (news, dialogues):
        pairs += list(zip(*corpus(public_data), strict=True))[:300]
    pairs = [(output, texts) for output, texts in pairs if (output + "".join(texts)).isascii()]
    request = json.dumps([ROUGES, stem, pairs]).encode()
    expected = json.loads(subprocess.check_output([peer_python, "-c", PEER], input=request))
    outputs, references = zip(*pairs, strict=True)
    for name in ROUGES:
        metric = metrics.get(
            name, rouge_stem=stem, rouge_references="best", rouge_sentences="lines"
        )
        scores = metric.segment_scores(metric.against(references).statistics(outputs))
        assert scores == pytest.approx(expected[name], abs=1e-9)
