"""The user's own metrics, named or passed as objects."""

import dataclasses
import functools
import json
import textwrap

import numpy as np
import pytest

from jaxgen import metrics, user_code
from jaxgen.errors import InputError
from jaxgen.metrics.evaluation import evaluate, format_results

OUTPUTS, REFERENCES, SOURCES = ["a b", "C"], [["a"], ["c d", "e"]], ["x y z w", "v"]
CODE = """
    from __future__ import annotations
    from dataclasses import dataclass
    from jaxgen.metrics import Metric

    def brevity(outputs, references, sources):
        return [float(len(output)) for output in outputs]

    def scaled(outputs, references, sources, by=1, negative=False):
        return [len(output) * by * (-1) ** negative for output in outputs]
    scaled.higher_is_better = False

    def growth(outputs, references, sources):
        return [len(o.split()) / len(s.split()) for o, s in zip(outputs, sources)]

    @dataclass(frozen=True)
    class Growth(Metric):
        extra: int = 0

        def statistics(self, outputs, references, sources):
            return [(len(o.split()) + self.extra, len(s.split())) for o, s in zip(outputs, sources)]

        def score(self, totals):
            return 100 * totals[..., 0] / totals[..., 1]

    class Choices(Metric):
        def statistics(self, outputs, references, sources):
            return list(map(len, references))

    def buggy(outputs, references, sources):
        first, second, third = outputs
"""


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(textwrap.dedent(CODE))
    return tmp_path / "mine.py"


def result(metric, **options):
    (found,) = evaluate([OUTPUTS], REFERENCES, metric, sources=SOURCES, **options)
    ((name, entry),) = found.items()
    return name, entry["score"], entry["signature"]


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("brevity", 2),
        ("growth", (2 / 4 + 1 / 1) / 2),
        ("Growth", 100 * 3 / 5),
        ("Growth(extra=1)", 100),
        ("Choices", 1.5),
        ("scaled(by=3,negative=true)", -6),
    ],
)
def test_scores_by_name(named, expected):
    assert result(f"mine.py:{named}")[:2] == (named, pytest.approx(expected))


def test_an_object_gives_the_score_and_the_signature_of_its_name():
    scaled, growth = map(user_code.resolve, ["mine.py:scaled", "mine.py:Growth"])
    assert result(scaled) == result("mine.py:scaled")
    assert result(growth) == result(growth()) == result("mine.py:Growth")
    assert result(growth(extra=1))[1:] == result("mine.py:Growth(extra=1)")[1:]
    assert result(functools.partial(scaled, by=3))[1:] == result("mine.py:scaled(by=3)")[1:]


def test_whatever_changes_the_score_changes_the_signature(mine):
    def constant(value):
        return lambda outputs, references, sources: [value] * len(outputs)

    class Constant:
        def __init__(self, value):
            self._kept = value

        def __call__(self, outputs, references, sources):
            return [self._kept] * len(outputs)

    found = ["mine.py:scaled", "mine.py:scaled(by=2)", "mine.py:growth", constant(7), constant(8)]
    found = list(map(result, [*found, Constant(9), Constant(10)]))
    mine.write_text(mine.read_text().replace("* by", "* by * 3"))
    found.append(result("mine.py:scaled"))
    assert len({score for _, score, _ in found}) == len(found)
    assert len({signature for *_, signature in found}) == len(found)


def test_lowercase_reaches_it():
    def capitals(outputs, references, sources):
        return [output.isupper() for output in outputs]

    assert (result(capitals)[1], result(capitals, lowercase=True)[1]) == (0.5, 0)


def test_it_is_tested_and_shown_like_any_other():
    results = evaluate([["a"] * 20, ["abc"] * 20], ["x"] * 20, ["chrf", "mine.py:scaled"])
    assert json.loads(json.dumps(results))[1]["scaled"]["p_value"] == 1 / 1001
    assert "scaled, lower is better: nrefs:1|case:mixed|by:1|" in format_results(results, "ab")


def test_only_a_metric_that_reads_the_sources_needs_them():
    assert metrics.corpus_score("mine.py:brevity", OUTPUTS, REFERENCES) == 2
    with pytest.raises(InputError, match="growth reads the sources"):
        metrics.corpus_score("mine.py:growth", OUTPUTS, REFERENCES)
    with pytest.raises(InputError, match="1 sources but references for 2"):
        metrics.corpus_score("mine.py:growth", OUTPUTS, REFERENCES, ["x"])


def test_an_error_in_it_keeps_its_traceback():
    with pytest.raises(ValueError, match="not enough values") as raised:
        result("mine.py:buggy")
    assert raised.type is ValueError and raised.traceback[-1].name == "buggy"


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (0.5, "one number"),
        (None, "None"),
        ([1], r"shape \(1,\)"),
        ([[1, 2], [3, 4]], r"shape \(2, 2\)"),
        ([[1], [2, 3]], r"\[\[1\], \[2, 3\]\]"),
        (["1", "2"], r"\['1', '2'\]"),
        ([1, np.nan], "nan"),
    ],
)
def test_a_wrong_return_value_is_named(returned, message):
    with pytest.raises(InputError, match=f"returned {message}. It must return a list .* 2 outputs"):
        result(lambda outputs, references, sources: returned)


def test_a_formula_for_one_row_only_is_refused():
    @dataclasses.dataclass
    class OneRow(metrics.Metric):
        def statistics(self, outputs, references, sources):
            return [(1, 2)] * len(outputs)

        def score(self, totals):
            return totals[0] / totals[1]

    with pytest.raises(InputError, match=r"Write totals\[\.\.\., 0\]"):
        result(OneRow)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("mine.py:scaled(bye=2)", "Did you mean 'by'"),
        ("mine.py:scaled(by=two)", r"scaled's by=two: .* integer"),
        ("mine.py:Choices(a=1)", "has no fields"),
        ("mine.py:brevty", "Did you mean 'brevity'"),
        ("math:pi", "pi is not a metric"),
        (lambda outputs, references: [], "function of .outputs, references, sources"),
        (lambda outputs, references, sources, size: [], "needs its field 'size'"),
        (metrics.Metric, "a method statistics"),
        (["bleu", type("bleu", (metrics.Metric,), {})], "Two different metrics are called bleu"),
    ],
)
def test_mistakes_are_named(metric, message):
    with pytest.raises(InputError, match=message):
        result(metric)
