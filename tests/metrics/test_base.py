"""What holds for every metric."""

import numpy as np
import pytest

from jaxgen import metrics
from jaxgen.errors import InputError

NAMES = [name for name in metrics.NAMES if name != "bertscore"]
REFERENCES = [
    ["A brown dog runs home."],
    ["Кошка спит на тёплой печи.", "Кот спит."],
    ["Two men sit on it"],
]
OUTPUTS = ["A brown dog walks home.", "Кошка спит на печи.", ""]


@pytest.mark.parametrize("name", NAMES)
def test_the_reference_itself_gets_the_best_score(name):
    metric = metrics.get(name, rouge_references="best")
    scorer = metric.against(REFERENCES)
    best = scorer.corpus_score([texts[0] for texts in REFERENCES])
    assert best == pytest.approx(100 if metric.higher_is_better else 0)
    assert (scorer.corpus_score(OUTPUTS) < best) == metric.higher_is_better
    assert scorer.signature.startswith("nrefs:var|")


@pytest.mark.parametrize("name", NAMES)
def test_a_blank_reference_is_a_missing_one(name):
    padded = [["", *texts, " ", None] for texts in REFERENCES]
    expected = metrics.corpus_score(name, OUTPUTS, REFERENCES)
    assert metrics.corpus_score(name, OUTPUTS, padded) == expected


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("output", "reference"), [("", ""), ("a", ""), ("", "a")])
def test_empty_text_has_a_score(name, output, reference):
    wrong = not metrics.get(name).higher_is_better and output != reference
    right = name == "accuracy" and output == reference
    assert metrics.corpus_score(name, [output], [[reference]]) == 100 * (wrong or right)


@pytest.mark.parametrize("name", NAMES)
def test_scores_broadcast_over_leading_axes(name):
    metric = metrics.get(name)
    totals = np.arange(1, 19).reshape(2, 3, 3) @ metric.against(REFERENCES).statistics(OUTPUTS)
    expected = [[metric.score(row) for row in rows] for rows in totals]
    np.testing.assert_allclose(metric.score(totals), expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_later_system_is_scored_as_if_it_were_the_first(name):
    scorer = metrics.get(name).against(REFERENCES)
    scorer.statistics(OUTPUTS)
    later = [OUTPUTS[0], OUTPUTS[0], "Two men sit"]
    fresh = metrics.get(name).against(REFERENCES)
    np.testing.assert_array_equal(scorer.statistics(later), fresh.statistics(later))


def test_references_are_prepared_once_and_a_seen_hypothesis_is_not_counted_again():
    calls = []

    class Length(metrics.Metric):
        def prepare(self, references, sources):
            calls.append("prepare")

            def measure(segments, hypotheses):
                calls.extend(zip(segments, hypotheses, strict=True))
                return [[len(text)] for text in hypotheses]

            return "length", measure

        def score(self, totals):
            return totals[..., 0]

    scorer = Length("length", metrics.Options()).against([["x"], ["y"]])
    assert [scorer.corpus_score(o) for o in (["a", "bb"], ["a", "a"], ["a", "bb"])] == [3, 2, 3]
    assert calls == ["prepare", (0, "a"), (1, "bb"), (1, "a")]


def test_a_flat_list_of_references_gives_one_to_each_segment():
    assert metrics.corpus_score("wer", ["a b", "c"], ["a b", "d"]) == pytest.approx(100 / 3)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("bleu", ["a", "b"], [["a", "b"]]), {}, "2 hypotheses but references for 1"),
        (("bleu", "ab", ["a", "b"]), {}, "not one string"),
        (("bleu", [], []), {}, "nothing to score"),
        (("bleu", ["a"], [[]]), {}, "Segment 1 has no reference"),
        (("blue", ["a"], [["a"]]), {}, "Did you mean 'bleu'"),
        (("bleu", ["a"], [["a"]]), {"lower_case": True}, "Did you mean 'lowercase'"),
        (("rouge1", ["a"], [["a"]]), {"rouge_references": "max"}, "'mean' or 'best'"),
        (
            ("ter", ["a", "a " * 9000], [["a"], ["a"]]),
            {},
            "Segment 2 has a hypothesis of 9,000 words",
        ),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        metrics.corpus_score(*arguments, **options)
