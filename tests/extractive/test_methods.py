import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen import metrics
from jaxgen.errors import InputError
from jaxgen.extractive import METHODS, Document, Kupiec, read_cases, summarize
from jaxgen.extractive.luhn import best_cluster

SENTENCES = [
    "It was a quiet morning.",
    "The glacier feeds the river, and the river floods the valley.",
    "Extraordinarily knowledgeable mountaineers photographed unbelievable landscapes.",
    "A glacier once filled the valley.",
    "Goats grazed.",
]
TEXT = " ".join(SENTENCES)


def document(*sentences):
    return Document.from_sentences([sentences], "en")


@pytest.mark.parametrize(
    ("method", "expected"),
    [("lead", [0, 1]), ("last", [3, 4]), ("longest", [1, 2]), ("luhn", [1, 3])],
)
def test_chosen_sentences_come_in_document_order(method, expected):
    assert summarize(TEXT, method, n=2).sentences == [SENTENCES[index] for index in expected]


@pytest.mark.parametrize(
    ("pattern", "score"),
    [
        ("-s-ss--s-", 16 / 7),
        ("--s--", 1),
        ("---", 0),
        ("s----s", 4 / 6),
        ("s-----s", 1),
        ("s-----ss", 2),
    ],
)
def test_luhns_worked_values(pattern, score):
    assert best_cluster(pattern, {"s"})[0] == pytest.approx(score)


@given(st.text("s--", max_size=30), st.integers(0, 5))
def test_luhns_clusters_equal_a_split_at_wide_gaps(pattern, gap):
    clusters = [part.strip("-") for part in pattern.split("-" * (gap + 1))]
    expected = max((part.count("s") ** 2 / len(part) for part in clusters if part), default=0)
    assert best_cluster(pattern, {"s"}, gap)[0] == pytest.approx(expected)


def test_luhn_from_text_and_its_cut_offs():
    text = document("The fox met owl, fox and an owl today.", "A yak saw the fox.", "The end.")

    def scores(**options):
        return summarize(text, "luhn", **options).ranking.scores

    assert scores() == pytest.approx([16 / 7, 1, 0])
    assert scores(min_count=3) == pytest.approx([1, 1, 0])
    assert scores(max_count=2) == pytest.approx([4 / 5, 0, 0])
    assert scores(stop_words=False) == pytest.approx([25 / 8, 2, 1])
    assert scores(max_gap=1) == pytest.approx([9 / 4, 1, 0])
    reason = next(summarize(text, "luhn").explain())["reason"]
    assert reason == "4 significant in a span of 7: fox, owl, fox, owl"


def test_luhn_in_russian_ignores_russian_stop_words():
    text = "И он и она и мы были не там. Ледник питает реку. Этот ледник питает озеро. Всё."
    assert summarize(text, n=1).sentences == ["Ледник питает реку."]


def test_accents_tell_words_apart():
    assert summarize(document("Für Bären.", "Fär Bäume."), "luhn").ranking.scores == [0, 0]


def test_several_documents_are_one_and_a_copy_is_not_taken_twice():
    assert summarize([TEXT, SENTENCES[1]], "luhn", n=2).indices == [1, 3]
    assert summarize(["No full stop", "Second one."], "last", n=1).text == "Second one."


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("text", "expected"), [("", ""), (" \n\n", ""), ("Goats!", "Goats!"), ("?!", "?!")]
)
def test_empty_and_short_documents(method, text, expected):
    model = Kupiec.train([(document(*SENTENCES), [0, 1, 0, 0, 0])])
    assert summarize(text, method, model=model, references="Goats.", query="goat").text == expected


@pytest.mark.parametrize("method", ["lead", "last", "longest", "luhn"])
def test_a_query_favours_its_sentences(method):
    assert summarize(TEXT, method, n=1, query="the grazing goat").sentences == ["Goats grazed."]
    plain = summarize(TEXT, method, n=2).indices
    assert summarize(TEXT, method, n=2, query="submarines").indices == plain
    assert summarize(TEXT, method, n=2, query="goats", query_weight=0).indices == plain


def test_a_rare_query_word_counts_for_more():
    assert summarize(TEXT, "lead", n=1, query="glacier goats", query_weight=9).indices == [4]


def test_the_oracle_stops_when_nothing_helps():
    summary = summarize(
        TEXT, "oracle", n=4, references="Glaciers once filled the valley. Goats graze."
    )
    assert summary.indices == [3, 4]


sentence = st.lists(st.sampled_from("abcde"), min_size=1, max_size=6).map(" ".join)


@given(st.lists(sentence, min_size=1, max_size=5), st.lists(sentence, min_size=1, max_size=2))
def test_the_oracles_first_choice_is_the_best_sentence_by_real_rouge(sentences, references):
    real = [
        sum(metrics.corpus_score(name, [text], [references]) for name in ("rouge1", "rouge2")) / 2
        for text in sentences
    ]
    summary = summarize(document(*sentences), "oracle", n=1, references=references)
    (index,) = summary.indices
    assert real[index] == pytest.approx(max(real))
    assert summary.ranking.scores[index] == pytest.approx(max(real))


def test_the_oracle_gives_no_credit_for_saying_it_again():
    text = document("a b c d", "a b c", "e f", "x y")
    assert summarize(text, "oracle", references="a b c d e f").indices == [0, 2]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("lunh", {}, "Did you mean 'luhn'"),
        ("luhn", {"n": 0}, "greater than or equal to 1"),
        ("luhn", {"min_cuont": 1}, "Did you mean 'min_count'"),
        ("luhn", {"max_count": 1}, "at least min_count"),
        ("luhn", {"language": "russian"}, "Unknown language code"),
        ("lead", {"max_gap": 2}, "option of luhn"),
        ("kupiec", {}, "Give model"),
        ("kupiec", {"n": 2, "threshold": True}, "not both"),
        ("oracle", {}, "Give references"),
    ],
)
def test_bad_settings(method, options, message):
    with pytest.raises(InputError, match=message):
        summarize(TEXT, method, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "method", "expected"),
    [
        ("cnndm/test.tokenized.4490.jsonl.gz", "lead", [37.47, 16.01, 33.90]),
        ("dialogsum/dialogsum.test.jsonl", "lead", [26.95, 6.71, 24.22]),
        ("dialogsum/dialogsum.test.jsonl", "longest", [23.32, 6.31, 20.37]),
    ],
)
def test_reference_figures(public_data, file, method, expected):
    cases = list(read_cases([public_data / file]))
    outputs = [summarize(case.document, method).text for case in cases]
    references = [case.references for case in cases]
    scores = [
        metrics.corpus_score(f"rouge{name}", outputs, references) for name in ("1", "2", "Lsum")
    ]
    assert scores == pytest.approx(expected, abs=0.1)
