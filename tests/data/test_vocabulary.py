import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.data.vocabulary import SentencePieceTokenizer, encode_within, tidy

TEXTS = ["Größe … x² ，你好 <unk> <s> </s>", "a", "Привет, мир"]
ALPHABET = set("".join(TEXTS))


@pytest.fixture(scope="module", params=["bpe", "unigram", "char"])
def pieces(request):
    return SentencePieceTokenizer.learn(TEXTS[:2], ALPHABET, request.param, size=8)


@given(st.text(sorted(ALPHABET)))
def test_any_text_in_the_alphabet_comes_back_as_it_was(pieces, text):
    assert pieces.decode(pieces.encode([text, *TEXTS])) == [tidy(text), *TEXTS]


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char", "word"])
def test_a_corpus_too_small_for_the_size_gets_a_smaller_vocabulary(kind):
    pieces = SentencePieceTokenizer.learn(TEXTS, ALPHABET, kind, size=8000)
    assert len(pieces) < 200
    assert pieces.decode(pieces.encode(TEXTS)) == TEXTS


def test_text_is_cut_by_its_tokens_and_not_by_its_spaces():
    pieces = SentencePieceTokenizer.learn(["a b"], set("ab "), "word", size=8)
    texts = ["a b", "a b a", "a" + " " * 1000 + "b", "a b " * 10**6]
    (ids,) = pieces.encode(["a b"])
    assert encode_within(pieces, texts, 3) == [(ids, cut) for cut in (False, True, False, True)]


def test_spacing_and_accents_are_made_uniform():
    assert tidy("\ufeff fu\u0308r\u2028 \x85sie\t\r") == "für sie"


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char", "word"])
def test_characters_that_sentencepiece_keeps_for_itself_spoil_nothing_else(kind):
    plain = "a\x01 \ufffd \u200b⁇ 😀"
    texts = [f"{plain} ▅", f"\0 {plain}"]
    pieces = SentencePieceTokenizer.learn(texts, set("".join(texts)), kind, size=20)
    assert pieces.decode(pieces.encode([plain, "😀▁😀"])) == [plain, "😀 😀"]
    assert all(pieces.unknown_id in ids for ids in pieces.encode(texts))
