import random

import pytest

from jaxgen.data.profile import profile_of, unit_of
from jaxgen.data.sources import join_columns


@pytest.mark.parametrize(
    ("unit", "texts"),
    [
        ("char", ["sagte", "quatschtet fest", "olisit ilmakuvannut", "en ole maikkunut"]),
        ("char", ["アレクサンドリア", "ロンドン", "サンフランシスコ"]),
        ("char", ["亚历山大", "伦敦", "圣弗朗西斯科"]),
        ("char", ["한국어", "서울", "កក្កដា"]),
        ("char", ["12 + 45", "7 + 310", "98 + 2"]),
        ("char", ["Mon 5 Jan 2001", "Tue 16 Feb 1999"]),
        ("symbol", ["K AE1 T", "AH0 B AE1 N D AH0 N"]),
        ("symbol", ["t͡ɕ͈ i", "k a̠ ɰᵝ a̠ ɾ a̠ z ɨᵝ", "a"]),
        ("symbol", ["3 1 4 1 5", "2 7 1 8"]),
        ("bpe", ["a man is on a bike .", "two dogs run in the snow ."]),
        ("bpe", ["Go on.", "Run!", "I see."]),
        ("bpe", ["我想去北京看朋友", "他今天没有来上课"]),
        ("bpe", ["我 想 去 北京 看 朋友", "他 今 天 没 有 来"]),
        ("bpe", ["私は学生です。", "これはペンですか？"]),
        ("bpe", ["tôi đi học ở trường", "hôm nay trời rất đẹp"]),
        ("bpe", ["मैं घर जा रहा हूँ", "वह किताब पढ़ रही है"]),
        ("bpe", ["나는 오늘 학교에 간다", "그는 책을 읽고 있다"]),
        ("bpe", ["วันนี้อากาศดีมากและฉันอยากไปทะเล"]),
    ],
)
def test_units_in_any_script(unit, texts):
    assert unit_of(texts) == unit


def words(count, letters="abdeiklmnorstu"):
    rng = random.Random(count)
    return ["".join(rng.choices(letters, k=rng.randint(4, 8))) for _ in range(count)]


def test_copying_helps_inflection_and_not_another_alphabet_or_chance():
    stems = words(200)
    ipa = str.maketrans("aeor", "ɑɛɔʁ")
    assert profile_of([(stem, f"ole {stem[:-1]}nut") for stem in stems]).copying_helps
    assert not profile_of([(stem, stem.translate(ipa)) for stem in stems]).copying_helps
    assert not profile_of([(stem, " ".join(stem)) for stem in stems]).copying_helps
    assert not profile_of(list(zip(stems, words(201), strict=False))).copying_helps


def test_copying_helps_summaries_and_not_translations():
    ours, theirs = words(600), words(601)
    texts = [(ours[n : n + 20], theirs[n : n + 20]) for n in range(0, 600, 20)]
    assert profile_of([(" ".join(a), " ".join(a[::3])) for a, _ in texts]).copied == 1
    assert not profile_of([(" ".join(a), " ".join(b)) for a, b in texts]).copying_helps


@pytest.mark.parametrize(
    "tags", [["N;SG", "N;PL"], ["V PST", "V PRS 3"], ["de", "fi"], ["a=b|c=d"]]
)
def test_tags_are_told_from_lemmas_that_recur_as_often(tags):
    pairs = [(join_columns([tag, stem]), f"{stem}en") for stem in words(8) for tag in tags * 10]
    assert profile_of(pairs, 2).columns == ("tags", "text")


def test_columns_of_sentences_are_text_and_their_answers_subwords():
    stems = words(50)
    rows = [(("who is it", f"it is {one}, they say."), one) for one in stems]
    found = profile_of([(join_columns(source), target) for source, target in rows], 2)
    assert (found.columns, found.source.unit, found.target.unit) == (("text",) * 2, "bpe", "bpe")


def test_lengths_count_jamo_phones_and_tags():
    found = profile_of([(join_columns(["한글", "N;SG"]), "h a n ɡ ɯ l")], 2)
    assert (found.source.length, found.target.length, found.source.is_korean) == (8, 6, True)
