"""What Python callers pass for a list of texts gives the right result, or a clear error."""

import math
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError, metrics
from jaxgen.constraints import Banned, OneOf, Phrases, Regex
from jaxgen.data.texts import check_sources, check_texts
from jaxgen.extractive import Document, read_cases, summarize, summarize_files, train_kupiec
from jaxgen.extractive.summary import Summarizer, SummarySettings
from jaxgen.metrics.evaluation import evaluate, evaluate_files
from jaxgen.metrics.pairwise import pairwise
from tests.ordinary_input.commands import DE, EN, OUT

LINES = ["zwei Mädchen", "der Hund läuft", "Tür öffnet"]
OTHERS = ["zwei Mädchen", "der Hund", "die Tür öffnet"]

TAKERS = {
    "generate": lambda run, texts: run.generate(texts),
    "score-sources": lambda run, texts: run.score(texts, ["dog"] * 3),
    "score-targets": lambda run, texts: run.score(LINES, texts),
    "hypotheses": lambda run, texts: metrics.corpus_score("chrf", texts, OTHERS),
    "references": lambda run, texts: metrics.corpus_score("chrf", OTHERS, texts),
    "evaluate-system": lambda run, texts: scores({"mine": texts}, OTHERS),
    "evaluate-references": lambda run, texts: scores([OTHERS], texts),
    "pairwise": lambda run, texts: pairwise("chrf", texts, OTHERS).tolist(),
    "phrases": lambda run, texts: Phrases(texts).phrases,
    "banned": lambda run, texts: Banned(texts).phrases,
    "one-of": lambda run, texts: OneOf(texts).texts,
    "sentences": lambda run, texts: Document.from_sentences([texts]).sentences,
    "ablate-sources": lambda run, texts: ablated(run, texts, OTHERS),
    "ablate-references": lambda run, texts: ablated(run, LINES, texts),
}


def ablated(run, sources, references):
    result = jaxgen.ablate(run, sources, references, out=OUT)
    return result.outputs, result.table.rows[0]["chrf"]


@pytest.fixture(scope="module")
def run(tiny_run):
    return jaxgen.load(tiny_run)


def scores(systems, references):
    """Without the signatures, which note that accents were composed."""
    [results] = evaluate(systems, references, ["bleu", "ser"])
    return {name: result | {"signature": None} for name, result in results.items()}


def windows_file(text):
    DE.write_bytes(unicodedata.normalize("NFD", text).replace("\n", "\r\n").encode("utf-8-sig"))
    return DE.open(encoding="utf-8", newline="")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("ablate" in name)) for name in TAKERS]
)
def test_any_iterable_of_lines_gives_what_the_list_gives(name, run):
    expected = TAKERS[name](run, LINES)
    with windows_file("\n".join(LINES) + "\n") as file:
        for texts in tuple(LINES), iter(LINES), np.array(LINES), file:
            assert TAKERS[name](run, texts) == expected


@pytest.mark.parametrize("check", [check_sources, check_texts])
def test_a_model_gets_line_ends_from_a_list_but_not_from_an_open_file(check):
    assert list(check(["Q: a\n"], "texts")) == ["Q: a\n"]
    with windows_file("Q: a \n\nb") as file:
        assert list(check(file, "texts")) == ["Q: a ", "", "b"]


class Frame(list):
    """Like a DataFrame, it gives its columns' names."""

    columns = ("a", "b", "c")


@pytest.mark.parametrize("name", TAKERS)
def test_what_is_not_a_list_of_texts_is_refused(name, run):
    for odd in None, math.nan, b"Hund", 7:
        with pytest.raises(InputError, match=r"Expected text as .*\[1\]"):
            TAKERS[name](run, ["Hund", odd, "Tür"])
    with pytest.raises(InputError, match="not UTF-8"):
        TAKERS[name](run, ["Hund", b"T\xfcr".decode(errors="surrogateescape"), "Tür"])
    files = [] if "ablate" in name else ["abc", DE]
    for texts in *files, None, Frame("abc"):
        with pytest.raises(InputError, match="as a list"):
            TAKERS[name](run, texts)


@pytest.mark.parametrize("name", ["hypotheses", "references", "evaluate-system"])
def test_texts_by_their_ids_are_not_scored_by_the_ids(name):
    with pytest.raises(InputError, match="not a dict"):
        TAKERS[name](None, dict(zip("abc", LINES, strict=True)))


def test_none_and_nan_among_a_segments_references_are_missing_ones():
    padded = np.array([[line, None, math.nan] for line in OTHERS], object)
    assert evaluate([LINES], padded) == evaluate([LINES], OTHERS)


def test_summarize_takes_a_files_lines_as_one_text():
    text = "It was quiet. The glacier\nfeeds the river.\n\nA glacier once cut the\nriver für uns.\n"
    with windows_file(text) as file:
        assert summarize(file, n=2).sentences == summarize(text, n=2).sentences
    assert len(summarize(["One\nline.\n", "Another.\n"]).document.paragraphs) == 2
    for document in DE, None, ["Text.", None]:
        with pytest.raises(InputError, match="document"):
            summarize(document)


def test_a_pattern_is_text_without_its_line_end():
    assert Regex("a+\n").pattern == "a+"
    with pytest.raises(InputError, match="Expected text as the pattern"):
        Regex(None)


@pytest.mark.parametrize("path", [str, Path])
def test_one_path_or_name_stands_for_a_list_of_it(path):
    expected = evaluate_files([DE], [EN], ["chrf"])
    assert evaluate_files(path(DE), path(EN), "chrf") == expected
    Path("refs.tsv").write_text(
        "".join(f"x\t{line}" for line in EN.open(encoding="utf-8")), "utf-8"
    )
    assert evaluate_files(path(DE), path("refs.tsv"), "chrf", ref_columns=2) == expected

    Path("a.jsonl").write_text('{"text": "In sum, it works. Thanks.", "labels": [0]}')
    model = train_kupiec(path("a.jsonl"), features="phrase", phrases="in sum")
    assert (model.phrases, model.counts["phrase"]["yes"]) == (("in sum",), (0, 1))
    assert len(list(read_cases(path("a.jsonl")))) == 1
    summarize_files(path("a.jsonl"), Summarizer(SummarySettings(method="last", n=1)), output=OUT)
    assert OUT.read_text() == "Thanks.\n"
