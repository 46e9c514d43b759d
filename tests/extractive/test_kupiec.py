import json

import pytest

from jaxgen.errors import InputError
from jaxgen.extractive import Document, Kupiec, summarize
from jaxgen.extractive.features import feature_values

SHORT, LONG = "Nothing here.", "This one has more than five words."
CUED = "In conclusion, it has many more words."


def document(*paragraphs, language="en"):
    return Document.from_sentences(paragraphs, language)


@pytest.fixture
def model():
    sentences = [CUED, CUED, LONG, CUED, LONG, LONG, SHORT, SHORT, SHORT, SHORT]
    labels = [True, True, True, *[False] * 7]
    return Kupiec.train([(document(sentences), labels)], ["length", "phrase"])


def test_the_posterior_equals_bayes_rule_by_hand(model):
    inside = 3 / 10 * (3 + 1) / (3 + 2) * (2 + 1) / (3 + 2)
    outside = 7 / 10 * (3 + 1) / (7 + 2) * (1 + 1) / (7 + 2)
    assert model.rank(document([CUED])).scores == pytest.approx([inside / (inside + outside)])


def test_a_rare_telling_feature_beats_a_common_one():
    # Most summary sentences have no phrase, so P(features | in summary) alone would pick LONG.
    sentences, labels = [CUED] * 2 + [LONG] * 50, [True] * 10 + [False] * 42
    model = Kupiec.train([(document(sentences), labels)], ["phrase"])
    assert summarize(document([LONG, CUED]), "kupiec", model=model, n=1).sentences == [CUED]


def test_the_threshold_accepts_as_many_sentences_as_the_summaries_held(model):
    assert model.threshold == model.posterior(["long", "yes"])
    text = document([LONG, CUED, SHORT, f"{CUED} Again."])
    assert summarize(text, "kupiec", model=model, threshold=True).indices == [1, 3]
    assert summarize(document([SHORT, LONG]), "kupiec", model=model, threshold=True).indices == [1]


def test_features_in_russian():
    text = document(
        ["Утром шёл снег.", "Потом мы увидели ледник Безенги и озеро.", "Ледник таял."],
        ["Итак, это был Безенги."],
        language="ru",
    )
    names = ["length", "phrase", "paragraph", "document", "thematic", "uppercase"]
    assert feature_values(text, names, ["итак"]) == [
        ("short", "no", "opening-initial", "1st", "rest", "rest"),
        ("long", "no", "opening-medial", "2nd", "top-5%", "top-5%"),
        ("short", "no", "opening-final", "3rd", "top-50%", "rest"),
        ("short", "yes", "closing-initial", "4th-6th", "rest", "top-50%"),
    ]


def test_five_words_are_short_and_phrases_match_whole_words():
    text = document(["We showered at the inn.", "We show it at the inn."])
    assert feature_values(text, ["length", "phrase"]) == [("short", "no"), ("long", "yes")]


def test_a_saved_model_is_json_and_ranks_alike(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["counts"]["phrase"]["yes"] == [1, 2]
    loaded, text = Kupiec.load(tmp_path / "model.json"), document([LONG, CUED, SHORT])
    assert loaded.rank(text).scores == model.rank(text).scores
    assert loaded.threshold == model.threshold


@pytest.mark.parametrize(
    "change",
    [{"format_version": 2}, {"sentences": [0, 0]}, {"counts": {"length": {"long": [1, 1]}}}, None],
)
def test_a_damaged_model_is_refused(model, tmp_path, change):
    text = json.dumps(model.model_dump() | change) if change else "{"
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match="is not a Kupiec model"):
        Kupiec.load(tmp_path / "model.json")


def test_training_needs_both_kinds_of_sentence():
    with pytest.raises(InputError, match="0 sentences in summaries"):
        Kupiec.train([(document([LONG]), [False])])


@pytest.mark.slow
@pytest.mark.usefixtures("public_data")
def test_kupiec_beats_lead_and_luhn_on_held_out_papers():
    from experiments.extractive_corpora import PAPER_SENTENCES, papers, run
    from jaxgen.metrics.evaluation import evaluate

    split = papers()
    model = Kupiec.train(case.labelled() for case in split["train"])
    systems = [
        run(split["test"], name, model, n=PAPER_SENTENCES) for name in ("kupiec", "lead", "luhn")
    ]
    kupiec, *others = evaluate(systems, [case.references for case in split["test"]], ["rouge1"])
    for other in others:
        assert other["rouge1"]["score"] < kupiec["rouge1"]["score"]
        assert other["rouge1"]["p_holm"] < 0.05
