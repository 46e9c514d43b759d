"""Scoring and reranking n-best files."""

import json
import math
import shlex
from pathlib import Path

import pytest
import sacrebleu
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError
from jaxgen.cli.main import app

SOURCES = ["zwei Mädchen", "", "der Hund läuft"]
LISTS = [["a b c", "a", "a b"], ["x", "x y z w"]]
MINE = "def has_b(outputs, references, sources):\n    return ['b' in text for text in outputs]\n"


def invoke(command):
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).stdout


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


def write_rows(rows):
    Path("n.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


@pytest.fixture(scope="module")
def generator(tiny_run):
    return jaxgen.load(tiny_run)


@pytest.fixture
def rows(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").symlink_to(tiny_run)
    Path("de").write_text("\n".join(SOURCES) + "\n", "utf-8")
    Path("mine.py").write_text(MINE)
    invoke("generate run -i de -s n_best=2 --format jsonl -o n.jsonl")
    return rows_of(Path("n.jsonl").read_text("utf-8"))


def score(flags=""):
    return list(map(float, invoke(f"score run --source de --target n.jsonl {flags}").split()))


def test_score_follows_the_rows_and_their_ids(rows, generator):
    # The same text under other ids, which no tokenizer would give.
    rows[0]["tokens"] = [generator.target.pad_id, *rows[0]["tokens"]]
    write_rows(rows[::-1])
    emitted = [-math.inf if row["log_prob"] is None else row["log_prob"] for row in rows[::-1]]
    assert score("--text") == pytest.approx(emitted, abs=1e-4)
    *others, respelt = score()
    assert others == pytest.approx(emitted[:-1], abs=1e-4) and respelt < emitted[-1] - 1


@pytest.mark.parametrize("change", [{"text": "dog"}, {"tokens": [10**6]}, {"tokens": None}])
def test_ids_that_do_not_spell_the_text_are_not_scored(rows, generator, change):
    write_rows([rows[0] | change, *rows[1:]])
    expected = generator.score(SOURCES[:1], [(rows[0] | change)["text"]])
    assert score()[:1] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(InputError, match="line 1 and rank 1 has no tokens that spell"):
        score("--ids")


def test_outputs_in_python_are_scored_and_evaluated(generator):
    lists = list(generator.stream(SOURCES, n_best=2))
    expected = [output.log_prob for output in lists[0]]
    assert generator.score(SOURCES[:1] * 2, lists[0]) == pytest.approx(expected, abs=1e-4)
    (found,) = jaxgen.evaluate(lists, [each[1].text for each in lists], "accuracy", oracle=True)
    assert found["accuracy"]["score"] < found["oracle-accuracy"]["score"] == 100


def test_the_score_is_the_weighted_sum_of_what_each_feature_names(rows, generator):
    found = rows_of(
        invoke(
            "rerank n.jsonl --source de --with run reverse:run --with lm:run --with length "
            "--weight run=-9 --weight length=0.5"
        )
    )
    assert [row["status"] for row in found] == [row["status"] for row in rows]
    for row in found[:2] + found[4:]:
        source, text = SOURCES[row["line"] - 1], row["text"]
        forward, back, alone = generator.score([source, text, ""], [text, source, text])
        expected = -9 * forward + back + alone + len(row["tokens"]) / 2
        assert row["score"] == pytest.approx(expected, abs=1e-2)
        assert row["previous_rank"] == 3 - row["rank"]


def test_fitted_weights_reach_the_references_and_can_be_given_again(rows, caplog):
    Path("en").write_text("".join(f"{row['text']}\n" for row in rows if row["rank"] == 2))
    command = "rerank n.jsonl --source de --with log_prob --with mine.py:has_b --format text"
    with caplog.at_level("INFO", "jaxgen"):
        fitted = invoke(f"{command} --valid-nbest n.jsonl --valid-source de --valid-ref en")
    assert fitted == Path("en").read_text() != invoke(command)
    assert invoke(f"{command} {caplog.messages[-1].removeprefix('Weights: ')}") == fitted


def test_lower_is_better_and_ties_keep_their_order():
    def letters(outputs, references, sources):
        return [min(len(text), 3) for text, _ in zip(outputs, references, strict=True)]

    letters.higher_is_better = False
    found = jaxgen.rerank(LISTS, ["s", "t"], letters)
    assert [row["text"] for row in found.nbest[0]] == ["a", "a b c", "a b"]
    assert jaxgen.evaluate(found.nbest, ["a", "x"])[0]["accuracy"]["score"] == 100


def test_a_built_in_metric_is_the_agreement_with_the_list():
    best = jaxgen.rerank(LISTS, ["s", "t"], "chrf").nbest[0][0]
    each = [sacrebleu.sentence_chrf(best["text"], [other]).score for other in LISTS[0]]
    assert best["score"] == pytest.approx(sum(each) / 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": ["s"]}, "nbest has 2 lines but source has 1"),
        ({"features": "lenght"}, "Did you mean 'length'"),
        ({"features": "log_prob"}, "line 1 and rank 1 has no number"),
        ({"features": lambda outputs, refs, sources: [len(r) for r in refs]}, "reads the refer"),
        ({"features": lambda outputs, refs, sources: [math.nan] * 5}, "returned nan"),
        ({"weights": {"size": 1}}, "Unknown feature to weigh 'size'"),
        ({"weights": {"length": "nan"}}, "must be a finite number"),
        ({"valid_nbest": LISTS}, "give valid_source and valid_ref too"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(InputError, match=message):
        jaxgen.rerank(**{"nbest": LISTS, "source": ["s", "t"], "features": "length"} | change)


def test_sources_are_needed_only_by_features_that_read_them(rows):
    command = "rerank n.jsonl --with lm:run --with length --with chrf"
    assert invoke(command) == invoke(f"{command} --source de") != ""
    for feature in "run", "reverse:run", "mine.py:has_b":
        with pytest.raises(InputError, match="reads the sources"):
            jaxgen.rerank("n.jsonl", None, ["length", feature])
