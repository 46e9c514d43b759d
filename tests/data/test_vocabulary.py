from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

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


@pytest.mark.parametrize("decomposes", [False, True])
def test_words_that_are_looked_up_give_the_ids_of_the_whole_text(decomposes):
    texts = ["ab aab  ba\tb", " ü aü ▁ a▅b bb "] * 3
    pieces = SentencePieceTokenizer.learn(texts, set("".join(texts)), "bpe", 30, decomposes)

    @given(st.lists(st.sampled_from([*"ab  ü\t▁▅x\xa0\ufeff", "u\u0308", " \u0308"])).map("".join))
    def check(text):
        assert pieces.encode([text]) == [[*pieces._encode_whole([text])[0], pieces.eos_id]]

    check()
    pieces.encode(["a b"])
    assert "a" in pieces._words


def test_spacing_and_accents_are_made_uniform():
    assert tidy("\ufeff fu\u0308r\u2028 \x85sie\t\r") == "für sie"


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char", "word"])
def test_characters_that_sentencepiece_keeps_for_itself_spoil_nothing_else(kind):
    plain = "a\x01 \ufffd \u200b⁇ 😀"
    texts = [f"{plain} ▅", f"\0 {plain}"]
    pieces = SentencePieceTokenizer.learn(texts, set("".join(texts)), kind, size=20)
    assert pieces.decode(pieces.encode([*texts, "😀▁😀"])) == [*texts, "😀 😀"]


LAYOUT = ["4c\t4e", "for x in y:\n    print(x)\n", "5\xa0€\u202f!", "a▁b", "  a\r\n b ", "\u0958"]


def learn(texts, kind="bpe", size=60):
    return SentencePieceTokenizer.learn(texts, set("".join(texts)), kind, size)


LAID_OUT = learn(LAYOUT)


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char", "word"])
def test_a_corpus_keeps_its_layout(kind):
    tokenizer = learn(LAYOUT, kind)
    encoded = tokenizer.encode(LAYOUT)
    assert tokenizer.decode(encoded) == LAYOUT
    printed = [b"".join(tokenizer.piece_bytes[n] for n in ids).decode() for ids in encoded]
    assert printed == [f" {text}" for text in LAYOUT]


@given(st.text("ab \t\n\r\xa0▁"))
def test_any_layout_of_the_known_kinds_comes_back(text):
    assert LAID_OUT.decode(LAID_OUT.encode([text])) == [text]


@given(st.text("ab \t\n\r\xa0\u2028\ufeff"))
def test_white_space_that_the_corpus_never_uses_is_one_space(pieces, text):
    assert pieces.encode([text]) == pieces.encode([tidy(text)])


@given(st.data())
def test_without_layout_any_ids_decode_as_in_sentencepiece(pieces, data):
    ids = data.draw(st.lists(st.sampled_from([2, *range(4, len(pieces))]), max_size=6))
    peer = SentencePieceProcessor(model_proto=pieces.serialised)
    assert pieces.decode([ids]) == [peer.decode(ids) or ""]


def test_one_kind_of_white_space_does_not_bring_the_others():
    tokenizer = learn(["a\tb", "ä b"])
    texts = [" a\tb ", "a  b", "a \n b\n", "a\u0308\xa0b"]
    assert tokenizer.decode(tokenizer.encode(texts)) == ["a\tb", "a b", "a b", "ä b"]


def test_known_words_stay_known_around_any_white_space():
    tokenizer = learn(["a\tb  c ", "a b c"], "word")
    assert tokenizer.decode(tokenizer.encode(["c\ta  b "])) == ["c a b"]


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_thousand_rare_characters_leave_the_subwords_alone(kind):
    random = Random(0)
    words = ["".join(random.choices("aeinorstu", k=random.randint(2, 7))) for _ in range(500)]
    plain = [" ".join(random.choices(words, k=8)) for _ in range(3000)]
    hanzi = ("".join(map(chr, range(n, n + 4))) for n in range(0x4E00, 0x9000, 4))
    mixed = [text if n % 10 else f"{text} {next(hanzi)}" for n, text in enumerate(plain)]
    without, tokenizer = learn(plain, kind, 300), learn(mixed, kind, 300)
    assert len(without) == 300
    lengths = [sum(map(len, one.encode(plain))) for one in (without, tokenizer)]
    assert lengths[1] == pytest.approx(lengths[0], rel=0.03)
    assert tokenizer.decode(tokenizer.encode(mixed)) == mixed


def test_a_vocabulary_of_symbols_keeps_the_rarest():
    texts = ["a t͡ɕ͈ a̠"] * 1000 + [f"a ʘ{n}" for n in range(300)] + ["<unk> ▁"]
    pieces = SentencePieceTokenizer.learn(texts, set(), "symbol", size=8)
    ids = pieces.encode(texts)
    assert pieces.decode(ids) == texts
    assert list(map(len, ids)) == [len(text.split()) + 1 for text in texts]


def test_decomposed_characters_spell_new_syllables_and_round_trip():
    texts = ["한글 가", "がき", "việt ά", "\u095bर", "ㄱㄴ"]
    learned = SentencePieceTokenizer.learn(texts, set("".join(texts)), "char", 8, decomposes=True)
    pieces = SentencePieceTokenizer(learned.serialised, decomposes=True)
    texts += ["근할", "ぎか"]
    assert pieces.decode(pieces.encode(texts)) == texts
    assert len(pieces.encode(["한"])[0]) == len(["▁", "ㅎ", "ㅏ", "ㄴ", "end"])


def test_a_tag_is_one_piece_that_no_text_spells_and_no_output_holds():
    learned = SentencePieceTokenizer.learn(["NPL"], set(), "char", 8, tags=["N", "PL", 'a"b'])
    pieces = SentencePieceTokenizer(learned.serialised, columns=["text", "tags"])
    ids, unseen, blank = pieces.encode(['N\tN;PL;a"b', "N\tDU", "\t"])
    spelt = ["▁", "N", "<next column>", "<tag N>", "<tag PL>", '<tag a"b>']
    assert [pieces.pieces[n] for n in ids[:-1]] == spelt
    assert set(ids[2:-1]) < set(pieces.special_ids)
    assert (unseen[-2], blank) == (pieces.unknown_id, [pieces.eos_id])
    assert not set(pieces.encode(["<tag N>\t"])[0]) & set(ids[3:-1])
