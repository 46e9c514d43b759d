import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.extractive import Document

FIRST = (
    "Dr. Smith flew to the U.S. on Monday, to meet a well-known colleague.",
    "She had paid $3.50 for a coffee!",
    "Was it worth it?",
)
SECOND = ("Nobody in Paris could say.", "The trip went on.")


@pytest.mark.parametrize("width", [25, 40, 54, 72, 1000])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapping_changes_nothing(width, newline):
    text = "\n \n".join(textwrap.fill(" ".join(part), width) for part in (FIRST, SECOND))
    assert Document.from_text(text.replace("\n", newline)).paragraphs == (FIRST, SECOND)


def test_headings_and_list_items_stand_alone():
    text = f"A trip\n{' '.join(FIRST)}\n\nShe packed:\n- a coat\n- two books"
    expected = ["A trip", *FIRST, "She packed:", "- a coat", "- two books"]
    assert Document.from_text(text).sentences == expected


def test_tokenized_lower_case_text():
    text = "it rained on jan. 5 . did it ? yes , 3.5 inches . wow !"
    assert Document.from_text(text).sentences == [
        "it rained on jan. 5 .",
        "did it ?",
        "yes , 3.5 inches .",
        "wow !",
    ]


@pytest.mark.parametrize(
    ("language", "sentences", "space"),
    [
        ("ru", ["Он жил в г. Москве и был очень рад.", "Но это не всё."], " "),
        ("de", ["Das ist z.B. für die Bären.", "Und sie sind nicht müde."], " "),
        ("fr", ["Elle est dans la maison avec les chiens.", "Nous ne sommes pas là."], " "),
        ("zh", ["我们在北京的大学。", "他也是一个学生！"], ""),
    ],
)
def test_other_languages(language, sentences, space):
    document = Document.from_text(unicodedata.normalize("NFD", space.join(sentences)))
    assert (document.language, document.sentences) == (language, sentences)


def test_wrapped_chinese_gains_no_space():
    assert Document.from_text("我们在北京\n的大学。").sentences == ["我们在北京的大学。"]


def test_a_dialogue_is_cut_into_turns_whose_speakers_are_not_words():
    text = "Ann: Hi. How are\nyou?\n\nMr. Lee: Fine. Thanks.\nAnn: Good."
    document = Document.from_text(text)
    assert document.sentences == ["Ann: Hi. How are you?", "Mr. Lee: Fine. Thanks.", "Ann: Good."]
    assert document.words[1] == ["fine", "thanks"]
    assert len(Document.from_text(text, unit="sentence")) == 5
    assert len(Document.from_text(text, unit="line")) == 4


@pytest.mark.parametrize(
    "text",
    [
        "Note: this is prose. It has two sentences.",
        "From: Ann\nSubject: Lunch\n\nWe meet at noon. Bring a coat.",
        "At 10:30 we left. It rained.\nAt 10:45 we were back.",
    ],
)
def test_a_colon_does_not_make_a_dialogue(text):
    assert not Document.from_text(text).is_dialogue


@given(
    st.lists(
        st.sampled_from([*'aA1.!?:-"( \n\t\r', "я", "北", "。", " . ", "Bob: ", "\n\n", "Dr. "])
    ),
    st.sampled_from(["auto", "sentence", "turn", "line"]),
)
def test_splitting_loses_and_invents_nothing_but_spaces(pieces, unit):
    text = "".join(pieces)
    sentences = Document.from_text(text, unit=unit).sentences
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence and "\n" not in sentence for sentence in sentences)
