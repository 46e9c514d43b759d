"""BLEU, chrF and TER against sacreBLEU's public functions, worked examples and WMT22."""

import csv
import functools
import importlib.util
from itertools import zip_longest
from unittest import mock

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxgen import metrics
from jaxgen.errors import InputError
from jaxgen.metrics import ngrams, sacre
from jaxgen.metrics.files import read_references
from tests.metrics.outputs import read_outputs

WORDS = st.sampled_from(["a", "A", "dog", "dogs", "für", "3.5", "ran,", "&amp;", ".", "a a"])
OUTPUT = st.lists(WORDS, max_size=8).map(" ".join)
REFERENCE = st.lists(WORDS, min_size=1, max_size=8).map(" ".join)
CORPUS = st.lists(
    st.tuples(OUTPUT, st.lists(REFERENCE, min_size=1, max_size=3)), min_size=1, max_size=5
)
PEERS = {"bleu": sacrebleu.BLEU, "chrf": sacrebleu.CHRF, "ter": sacrebleu.TER}
PEERS["chrf++"] = functools.partial(sacrebleu.CHRF, word_order=2)


@pytest.mark.parametrize("name", PEERS)
@given(corpus=CORPUS, lowercase=st.booleans())
def test_scores_and_signatures_are_sacrebleus_with_ragged_references(name, corpus, lowercase):
    outputs, references = zip(*corpus, strict=True)
    peer = PEERS[name]() if name == "ter" else PEERS[name](lowercase=lowercase)
    expected = peer.corpus_score(outputs, list(zip_longest(*references))).score
    scorer = metrics.get(name, lowercase=lowercase).against(references)
    assert scorer.corpus_score(outputs) == pytest.approx(expected, abs=1e-9)
    assert scorer.signature == str(peer.get_signature())


@pytest.mark.parametrize("name", PEERS)
@given(corpus=CORPUS)
def test_segment_scores_are_sacrebleus_sentence_scores(name, corpus):
    outputs, references = zip(*corpus, strict=True)
    metric = metrics.get(name)
    scores = metric.segment_scores(metric.against(references).statistics(outputs))
    sentence_score = getattr(sacrebleu, f"sentence_{name}", None) or PEERS[name]().sentence_score
    assert scores == pytest.approx([sentence_score(*pair).score for pair in corpus], abs=1e-9)


@given(st.lists(st.sampled_from([*"aΣ1.,-&; \t\n\xa0", "&amp;", "<skipped>"])).map("".join))
@settings(max_examples=500)
def test_13a_word_by_word_gives_the_tokens_of_the_whole_line(text):
    expected = sacrebleu.BLEU().tokenizer(text.lower().rstrip()).split()
    assert sacre.splitter("13a", lowercase=True)(text) == expected


@pytest.mark.parametrize("name", ["bleu", "chrf"])
@given(corpus=CORPUS)
def test_counting_in_small_chunks_changes_nothing(name, corpus):
    outputs, references = zip(*corpus, strict=True)
    whole = metrics.get(name).against(references).statistics(outputs)
    with mock.patch.object(ngrams, "_CHUNK_SYMBOLS", 16):
        assert (metrics.get(name).against(references).statistics(outputs) == whole).all()


@pytest.mark.parametrize(
    ("output", "matches", "classroom"),
    [
        ("Israeli officials responsibility of airport safety", [3, 1, 0, 0], 0),
        ("airport security Israeli officials are responsible", [6, 4, 2, 1], 51.80),
    ],
)
def test_classroom_bleu_on_the_worked_example(output, matches, classroom):
    references = [["Israeli officials are responsible for airport security"]]
    metric = metrics.get("classroom-bleu")
    scorer = metric.against(references)
    details = metric.details(scorer.statistics([output]).sum(0))
    assert (details["matches"], details["ngrams"]) == (matches, [6, 5, 4, 3])
    assert details["brevity_penalty"] == pytest.approx(6 / 7)
    assert scorer.corpus_score([output]) == pytest.approx(classroom, abs=0.005)
    assert "smooth:none|bp:linear" in scorer.signature
    if classroom:
        assert metrics.corpus_score("bleu", [output], references) == pytest.approx(51.15, abs=0.005)


@pytest.mark.parametrize(
    ("output", "reference", "tokenizer"),
    [
        ("今天北京的天气不错。", "今天北京的天气很好。", "zh"),
        ("我用 Python 写了一些程序。", "我用 Python 写了一个程序。", "zh"),
        ("今日はとてもいい天気だ。", "今日はとてもいい天気です。", "char"),
        ("วันนี้อากาศดี", "วันนี้อากาศดีมาก", "char"),
        ("Beijing is written 北京 here.", "Beijing is written 北京 in Chinese.", "13a"),
    ],
)
def test_the_script_chooses_the_tokenizer(output, reference, tokenizer):
    scorer = metrics.get("bleu").against([[reference]])
    expected = sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenizer).score
    assert f"tok:{tokenizer}|" in scorer.signature
    assert scorer.corpus_score([output]) == pytest.approx(expected)
    assert expected > 30
    for name in ("wer", "ter"):
        assert 0 < metrics.corpus_score(name, [output], [[reference]]) < 50


def test_the_language_and_the_tokenizer_can_be_named():
    assert "tok:zh|" in metrics.get("bleu", language="zh-CN").against([["a"]]).signature
    named = metrics.get("bleu", language="zh", tokenizer="intl")
    assert "tok:intl|" in named.against([["北京"]]).signature
    with pytest.raises(InputError, match="Did you mean '13a'"):
        metrics.corpus_score("bleu", ["a"], [["a"]], tokenizer="13")
    with pytest.raises(InputError, match="no language code"):
        metrics.get("bleu", language="Chinese")


def test_japanese_uses_mecab_or_says_how_to_get_it():
    metric = metrics.get("bleu", language="ja")
    if importlib.util.find_spec("MeCab"):
        assert "tok:ja-mecab" in metric.against([["天気です"]]).signature
    else:
        with pytest.raises(InputError, match=r"sacrebleu\[ja\].*tokenizer to char"):
            metric.against([["天気です"]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("official", "name", "letters"),
    [("bleu-A", "bleu", "A"), ("bleu-all", "bleu", "AB"), ("chrf-A", "chrf", "A")],
)
def test_official_wmt22_scores(public_data, official, name, letters):
    folder = public_data / "wmt22"
    with (folder / "automatic-scores.de-en.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    expected = {row["system"]: float(row["score"]) for row in rows if row["metric"] == official}
    paths = [folder / f"generaltest2022.de-en.ref.{letter}.en" for letter in letters]
    scorer = metrics.get(name).against(read_references(paths))
    scores = {
        path.suffixes[-2][1:]: scorer.corpus_score(read_outputs(path))
        for path in folder.glob("*.hyp.*")
    }
    assert len(scores) == 5
    assert scores == pytest.approx({system: expected[system] for system in scores}, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_every_wmt22_segment_has_sacrebleus_statistics(public_data, name):
    stem = public_data / "wmt22" / "generaltest2022.de-en"
    references = read_references([f"{stem}.ref.A.en", f"{stem}.ref.B.en"])
    outputs = read_outputs(f"{stem}.hyp.LT22.en")
    expected = np.array(
        PEERS[name]()._extract_corpus_statistics(outputs, list(zip(*references, strict=True)))
    )
    if name == "chrf":
        expected = np.hstack([expected[:, 0::3], expected[:, 1::3], expected[:, 2::3]])
    np.testing.assert_array_equal(
        metrics.get(name).against(references).statistics(outputs), expected
    )
