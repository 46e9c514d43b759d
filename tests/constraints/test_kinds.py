import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.constraints import (
    Banned,
    OneOf,
    PerLine,
    Phrases,
    Regex,
    Speller,
    compile_constraints,
    limits,
)
from jaxgen.constraints.compiler import compile_in_groups
from jaxgen.errors import InputError
from tests.constraints.walking import EOS, WORDS, accepted, spelt

MOST = 3
TEXTS = {
    tokens: text
    for length in range(MOST + 1)
    for tokens in itertools.product(WORDS, repeat=length)
    if (text := spelt(tokens)) == " ".join(text.split())
}


def sequences(speller, *constraints):
    return set(accepted(compile_constraints(constraints, speller).tables, MOST))


def sequences_where(holds):
    return {tokens for tokens, text in TEXTS.items() if holds(text)}


atoms = st.sampled_from(
    ["a", "b", "ü", " ", r"\.", ".", r"\w", r"\W", r"\s", "[^a]", "[a-b ]", "(?i:A)", "(?i:Ü)", "z"]
)
patterns = st.recursive(
    atoms | st.sampled_from([r"\b", "^", "$", r"(?:\B(?:.|$))(?:.|\b)", ""]),
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("(?:{}|{})".format, inner, inner)
        | st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "*?", "{2}", "{1,3}"]))
    ),
    max_leaves=6,
)


@given(patterns)
def test_a_regex_allows_every_split_of_what_re_matches_and_nothing_else(speller, pattern):
    assert sequences(speller, Regex(pattern)) == sequences_where(re.compile(pattern).fullmatch)


@pytest.mark.parametrize(
    "pattern",
    ["a|ab", r".*\bab\b.*", r".*\Bb.*", r".*\.\B.*", "(?x) a + ", r"(?a)\w+", "a{,2}b*", "u\u0308"],
)
def test_regexes_that_other_engines_read_differently(speller, pattern):
    expected = sequences_where(re.compile(pattern.replace("u\u0308", "ü")).fullmatch)
    assert sequences(speller, Regex(pattern)) == expected != set()


@pytest.mark.parametrize(
    "pattern",
    [
        *("[]a]+", "[^]b]", r"[\]a-]", "[(|)a]", "a{|b", "a{}|b{,}", "a{1,2}?b+?", "a||b", "(|a)b"),
        *(r"\x61\u0062?\U000000fc?", r"\141|\N{FULL STOP}|\0", r"a\ b", "(?P<x>a)(?#(no)+"),
        *("(?i)A(?-i:b|A)", r"(?a)(?u:\w)\w", r"(?s)(?i)\AB\Z", "(?x)a [ ] # (b\n b {1}"),
    ],
)
def test_the_corners_of_pythons_syntax(speller, pattern):
    expected = sequences_where(re.compile(pattern).fullmatch)
    assert sequences(speller, Regex(pattern)) == expected != set()


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "unterminated"),
        (r"(a)\1", "backreference"),
        ("(?!a).*", "position 1 it holds lookaround"),
        ("a++", "position 2 .* possessive"),
        ("(?P<x>a)(?P=x)", "backreference"),
        ("a(?x: b)", "verbose group"),
        ("a{99999999999}", "too large"),
        ("(a{1000}){1000}", "50,000 states"),
        ("(" * 2000 + ")" * 2000, "recursion"),
    ],
    ids=lambda value: value[:20],
)
def test_a_regex_that_cannot_be_used_is_refused_with_the_cause(pattern, cause):
    with pytest.raises(InputError, match=cause):
        Regex(pattern)


@pytest.mark.parametrize("limit", ["REGEX_STATES", "TABLE_ENTRIES", "STATES_TIMES_PIECES", "ARCS"])
def test_an_automaton_past_a_limit_is_refused(speller, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 30)
    with pytest.raises(InputError, match="needs more than"):
        sequences(speller, Regex(".*a.{8}"))


def test_optional_parts_that_would_multiply_the_arcs_are_refused(speller, monkeypatch):
    monkeypatch.setattr(limits, "ARCS", 5000)
    assert sequences(speller, Regex(".{0,100}")) == set(TEXTS)
    with pytest.raises(InputError, match="more than 5,000 arcs"):
        sequences(speller, Regex("(.?){100}"))


def test_a_line_may_have_banned_phrases_of_its_own(speller):
    assert sequences(speller, PerLine([Banned(["ab"])])) == sequences(speller, Banned(["ab"]))


def test_phrases_are_whole_words_in_any_order(speller):
    def holds(text):
        return {"ab", "b"} <= set(re.findall(r"\w+", text))

    assert sequences(speller, Phrases(["ab", " b ", ""])) == sequences_where(holds)


@pytest.mark.parametrize("banned", [["ab"], ["a b", "b", "ü."], ["z"], [""]])
def test_banned_phrases_are_banned_in_every_split(speller, banned):
    def holds(text):
        edged = (
            rf"\b{re.escape(phrase)}" + r"\b" * phrase[-1].isalpha() for phrase in banned if phrase
        )
        return not any(re.search(pattern, text) for pattern in edged)

    assert sequences(speller, Banned(banned), Regex(".*")) == sequences_where(holds)


def test_a_phrase_in_a_script_without_spaces_needs_no_word_edges():
    speller = Speller(["<pad>", "<s>", "</s>", "北", "京", "在"], EOS, (0, 1))
    assert sequences(speller, Phrases(["北京"])) >= {(5, 3, 4), (3, 4, 5)}


@given(st.lists(st.text("ab. ", max_size=12).filter(str.strip), min_size=1, max_size=40))
def test_a_list_allows_exactly_its_texts(speller, texts):
    wanted = {" ".join(text.split()) for text in texts}
    assert sequences(speller, OneOf(texts)) == sequences_where(wanted.__contains__)


def test_constraints_are_met_together(speller):
    found = sequences(speller, Regex(r".*\."), Phrases(["a"]), OneOf(["a b.", "a", "b."]))
    assert found == sequences_where("a b.".__eq__)


def test_each_line_has_its_own_start(speller):
    lines = PerLine([Regex("a+"), None, OneOf(["b" * 70, "ab"]), Regex("z")])
    tables = compile_constraints([lines], speller, [""] * 4).tables
    found = [set(accepted(tables, MOST, start)) for start in range(4)]
    assert found[0] == sequences_where(re.compile("a+").fullmatch)
    assert found[1] > set(TEXTS)
    assert found[2] == sequences_where("ab".__eq__)
    assert found[3] == set()


def test_groups_of_lines_share_their_shapes(speller, monkeypatch):
    monkeypatch.setattr("jaxgen.constraints.compiler._GROUP_ENTRIES", 500)
    lines = PerLine([Regex(f"a{{{n % 7}}}") for n in range(60)])
    groups = list(compile_in_groups([lines], speller, [""] * 50, first_line=11))
    assert len(groups) > 2
    assert len({np.shape(automaton.tables.targets.full) for _, automaton in groups}) == 1
    for part, automaton in groups:
        for line in range(11, 61)[part]:
            start = automaton.tables.starts[line - automaton.first_id]
            assert automaton.tables.distances[start] == 1 + (line - 1) % 7


def test_bad_arguments_are_refused():
    for make in lambda: Phrases("red car"), lambda: OneOf([" "]), lambda: PerLine(["a+"]):
        with pytest.raises(InputError):
            make()
