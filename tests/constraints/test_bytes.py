"""Vocabularies whose pieces hold parts of characters, against brute force and `re`."""

import contextlib
import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.constraints import (
    Banned,
    OneOf,
    Phrases,
    Regex,
    Speller,
    Transducer,
    compile_constraints,
)
from jaxgen.constraints.transducers import Graph
from tests.constraints.walking import EOS, accepted

# ü is C3 BC, 中 E4 B8 AD and 🙂 F0 9F 99 82. C0 BC is overlong, and ED B8 AD a surrogate.
PIECES = [b"", b"", b"", b"a", b" ", b"\n", b"\xc3", b"\xbc", "ü".encode(), b"a\xc3", b"\xbc\xe4"]
PIECES += [b"\xb8\xad", b"\xf0\x9f", b"\x99\x82 ", b"\xc0", b"\xed"]
SPELLER = Speller(PIECES, EOS, drops_opening_space=False)
MOST = 3
TEXTS = {}
for length in range(MOST + 1):
    for tokens in itertools.product(range(3, len(PIECES)), repeat=length):
        with contextlib.suppress(UnicodeDecodeError):
            TEXTS[tokens] = b"".join(PIECES[token] for token in tokens).decode()


def costs(constraint, speller=SPELLER, most=MOST):
    return accepted(compile_constraints([constraint], speller, ["x"]).tables, most)


def where(holds):
    return {tokens for tokens, text in TEXTS.items() if holds(text)}


parts = st.sampled_from(
    [".", ".*", r"\w+", r"\W", "[^ü]?", "中|🙂 ", r"\n?", r"\b", "^", "$", r"\Z"]
)


@pytest.mark.contract
@given(st.sampled_from(["", "(?s)", "(?m)", "(?a)"]), st.lists(parts, max_size=4))
def test_a_regex_allows_every_split_into_bytes_and_only_whole_characters(flags, parts):
    pattern = flags + "".join(parts)
    assert costs(Regex(pattern)).keys() == where(re.compile(pattern).fullmatch)


@pytest.mark.parametrize(
    ("constraint", "holds"),
    [
        (Phrases(["ü"]), re.compile(r"\bü\b").search),
        (Phrases(["中"]), re.compile("中").search),
        (Banned(["a ü", "🙂"]), lambda text: not re.search(r"\ba\s+ü\b|🙂", text)),
        (OneOf([" a", "a\nü", "aü中"]), {" a", "a\nü", "aü中"}.__contains__),
    ],
)
def test_phrases_and_lists_hold_on_the_decoded_text(constraint, holds):
    assert costs(constraint).keys() == where(holds) != set()


def test_a_transducer_costs_the_same_in_every_split():
    graph = Graph(["0 1 x ü 1.5", "0 1 x ü中 0.25", "0 1 x ö 9", "1 2"], "graph", None)
    wanted = {"ü": 3.5, "ü中": 2.25}
    expected = {tokens: wanted[TEXTS[tokens]] for tokens in where(wanted.__contains__)}
    assert costs(Transducer(graph=graph)) == pytest.approx(expected)


def test_sentencepiece_spells_an_unknown_character_in_its_fallback_bytes():
    speller = Speller(["<pad>", "<s>", "</s>", "▁", "<0xC3>", "<0xBC>"], EOS, (0, 1))
    assert costs(OneOf(["ü"]), speller).keys() == {(4, 5), (3, 4, 5)}


def test_sentencepiece_keeps_runs_of_spaces_only_if_it_knows_other_white_space():
    pieces = ["<pad>", "<s>", "</s>", "▁", "▁a"]
    assert not costs(Regex(" *a  a"), Speller(pieces, EOS, (0, 1)), 4)
    assert costs(Regex(" *a  a"), Speller([*pieces, "\n"], EOS, (0, 1)), 4).keys() == {(4, 3, 4)}


def test_outputs_start_with_their_opening_ids_and_may_take_any_end_token():
    speller = Speller(["<pad>", "<s>", "</s>", "a", "<end>"], (EOS, 4), [0], opening_ids=[1])
    tables = compile_constraints([Regex("a")], speller).tables
    assert accepted(tables, MOST).keys() == {(1, 3)}
    assert tables.token_classes[0, 4] == tables.token_classes[0, EOS]


@pytest.mark.parametrize("opening", [(1,), (1, 0)])
def test_an_optional_opening_comes_whole_and_first_or_not_at_all(opening):
    pieces = ["<pad>", "<s>", "</s>", "a", "▁a"]
    speller = Speller(pieces, EOS, opening_ids=opening, opening_is_optional=True)
    texts = (), (3,), (4,), (3, 3), (4, 3)
    expected = {(*start, *text) for start in ((), opening) for text in texts}
    assert costs(Regex("a{0,2}"), speller, 5).keys() == expected


def test_a_listed_text_may_follow_a_space_where_it_continues_a_prompt():
    pieces = [b"", b"", b"", b"a", b" a", b" b"]
    alone, continued = (
        costs(
            OneOf(["a", " b"]),
            Speller(pieces, EOS, drops_opening_space=False, continues_text=each),
        )
        for each in (False, True)
    )
    assert alone.keys() == {(3,), (5,)} and continued.keys() == {(3,), (4,), (5,)}
