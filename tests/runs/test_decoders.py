import dataclasses

import numpy as np
import pytest
import sacrebleu

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.data.vocabulary import SentencePieceTokenizer
from jaxgen.generation.decoders import DECODERS, is_random, make_decoder, setting_names
from jaxgen.generation.mbr_utilities import TextUtility
from jaxgen.user_code import resolve

SOURCES = ["der Hund läuft", "", "Mädchen öffnet Tür"]


@pytest.fixture(scope="module")
def generator(tiny_run):
    return jaxgen.load(tiny_run)


@pytest.fixture
def make(generator):
    def make(description):
        name, *pairs = description.split()
        return make_decoder(name, dict(pair.split("=") for pair in pairs), generator)

    return make


@pytest.mark.parametrize("key", ["allowed", "allowed_per_line"])
def test_a_list_of_outputs_is_ranked_by_probability_unless_asked_otherwise(
    generator, tmp_path, key
):
    (labels := tmp_path / "labels").write_text("dog\n")
    asked = {}, {"alpha": 0.5}, {"rule": "t5x"}
    found = [make_decoder("beam", {key: labels} | each, generator).alpha for each in asked]
    assert found == pytest.approx([0, 0.5, 0.6])


def test_a_list_of_outputs_gets_a_beam_unless_asked_otherwise(generator, tmp_path):
    (labels := tmp_path / "labels").write_text("dog \ncat\t\n")
    generator = dataclasses.replace(generator, defaults={"decoder": "greedy"})
    beam = make_decoder(None, {"allowed": labels}, generator)
    assert type(beam) is decoding.Beam and beam.processors[0].texts == ("dog", "cat")
    assert type(make_decoder("greedy", {"allowed": labels}, generator)) is decoding.Greedy


def mbr(sampler, utility="chrf", **settings):
    return decoding.MBR(sampler=sampler, utility=TextUtility(utility), **settings)


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("beam width=3 alpha=6e-1 rule=t5x", decoding.Beam(width=3, rule="t5x")),
        ("sample top_k=4 typical_p=.5", decoding.Sample(top_k=4, typical_p=0.5)),
        ("beam word_reward=0.2", decoding.Beam(terms=(decoding.WordReward(reward=0.2),))),
        ("greedy no_repeated_ngrams=0", decoding.Greedy()),
        ("greedy min_length=2", decoding.Greedy(processors=(decoding.MinLength(length=2),))),
        ("mbr samples=8 n_best=2", mbr(decoding.Sample(samples=8, epsilon=0.02), n_best=2)),
        ("mbr sampler=beam sampler.width=8", mbr(decoding.Beam(width=8, n_best=8))),
        ("mbr utility=bleu", mbr(decoding.MBR().sampler, "bleu")),
        ("hill-climb start=greedy", decoding.HillClimb(seeds=(decoding.Greedy(),))),
        ("astar start.width=2", decoding.AStar(seeds=(decoding.Beam(width=2),))),
    ],
)
def test_settings_become_decoders(make, description, expected):
    assert make(description) == expected


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("baem", "Did you mean 'beam'"),
        ("beam widht=3", "Did you mean 'width'"),
        ("beam width=0", "from 1 to 16384"),
        ("beam width=many", "width=many: .*integer"),
        ("beam top_p=0.9", "Decoders that have it: sample, mbr"),
        ("beam coverage=-1", "coverage must be .* from 0"),
        ("beam fusion_weight=1", "Set fusion too"),
        ("beam prefix=zebra", "cannot spell 'zebra'"),
        ("beam banned_tokens=dog", "not a piece"),
        ("mbr sampler=mbr", "Unknown sampler"),
        ("mbr sampler=beam top_p=0.5", "sampler=beam has no setting 'top_p'"),
        ("mbr samples=4 n_best=5", "from 1 to the 4 samples"),
        ("mbr utility=comet", "Unknown metric 'comet'"),
        ("mbr utility=missing.py:f", "missing.py is not a file"),
        ("mbr utility=math:pi", "is not a metric"),
    ],
)
def test_bad_settings_name_the_remedy(make, description, message):
    with pytest.raises(InputError, match=message):
        make(description)


def test_the_docs_name_every_setting(pytestconfig):
    docs = "".join(page.read_text() for page in (pytestconfig.rootpath / "docs").glob("*.md"))
    keys = {key for name in DECODERS for key in setting_names(name) if "." not in key}
    assert not {key for key in keys if f"`{key}`" not in docs and f"{key}=" not in docs}


def test_processors_on_text(generator, tiny_run):
    settings = {
        "prefix": "two green",
        "banned_tokens": "▁dog ▁girl",
        "min_length": "12",
        "no_repeated_ngrams": "2",
        "fusion": str(tiny_run),
        "fusion_weight": "1",
    }
    found = generator.stream(SOURCES, make_decoder("greedy", settings, generator))
    (first,), (blank,), (last,) = found
    assert blank.text == ""
    for output in first, last:
        words = output.text.split()
        assert words[:2] == ["two", "green"] and len(words) >= 12
        assert not {"dog", "girl"} & set(words)
        assert output.score == pytest.approx(2 * output.log_prob, abs=1e-3)


def test_fusion_refuses_another_vocabulary(generator, tiny_run):
    other = dataclasses.replace(
        generator, target=SentencePieceTokenizer.learn(["a b"], {"a", "b"}, "char", 20)
    )
    with pytest.raises(InputError, match="another target vocabulary"):
        make_decoder("beam", {"fusion": str(tiny_run)}, other)


def test_mbr_uses_real_chrf(generator):
    sampler = decoding.Sample(samples=8, temperature=2.5)
    samples = generator.stream(SOURCES, sampler, seed=4)
    chosen = generator.stream(SOURCES, decoding.MBR(sampler=sampler), seed=4)
    for drawn, (best,) in list(zip(samples, chosen, strict=True))[::2]:
        texts = [output.text for output in drawn]
        means = {a: np.mean([sacrebleu.sentence_chrf(a, [b]).score for b in texts]) for a in texts}
        assert len(means) > 1
        assert best.score == pytest.approx(max(means.values())) == means[best.text]


@pytest.mark.slow
def test_mbr_with_a_utility_from_a_file(generator, make, tmp_path):
    (tmp_path / "mine.py").write_text("def longest(a, b): return [[len(x)] * len(b) for x in a]")
    decoder = make(f"mbr samples=8 temperature=3 utility={tmp_path}/mine.py:longest")
    (best,) = next(generator.stream(SOURCES, decoder))
    samples = next(generator.stream(SOURCES, decoder.sampler))
    assert best.score == len(best.text) == max(len(output.text) for output in samples)


@pytest.mark.slow
@pytest.mark.parametrize("name", DECODERS)
def test_every_decoder_translates(generator, make, name):
    decoder = make(f"{name} temperature=0.1" if "temperature" in setting_names(name) else name)
    assert generator.generate(SOURCES, decoder) == ["the dog runs", "", "girl opens door"]


MINE = """
from jaxgen import decoding

class Mine(decoding.Greedy, random=False):
    depth: int = 1
    noise: float = 0.0

class Outer(decoding.Decoder, random=False):
    inner: decoding.Decoder = decoding.Beam()

class Bias(decoding.Processor):
    width: float
    size: int = 2

READY = Mine(depth=7)
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    return lambda name: resolve(f"mine.py:{name}")


def test_the_fields_of_a_users_parts_are_settings(make, mine):
    assert make("mine.py:Mine depth=3 noise=.5") == mine("Mine")(depth=3, noise=0.5)
    assert make("mine.py:READY noise=1") == mine("Mine")(depth=7, noise=1.0)
    assert make("mine.py:Outer width=2").inner == decoding.Beam(width=2)
    assert make("hill-climb start=mine.py:Mine start.depth=2").seeds == (mine("Mine")(depth=2),)
    beam = make("beam width=2 processors=mine.py:Bias processors.width=.5 size=3")
    assert beam == decoding.Beam(width=2, processors=(mine("Bias")(width=0.5, size=3),))


def test_a_users_decoder_says_whether_it_is_random(mine):
    assert not is_random("mine.py:Mine", {}) and not is_random("mine.py:Outer", {})
    assert is_random("mine.py:Outer", {"inner": "smc"})
    assert is_random("hill-climb", {"start": "sample"}) and not is_random("astar", {})


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("mine.py:Mine depht=2", "Did you mean 'depth'"),
        ("mine.py:Mine depth=0.5", "depth=0.5: .*integer"),
        ("mine.py:Bias", "must subclass jaxgen.decoding.Decoder"),
        ("greedy processors=mine.py:Bias", "no default for width. Set width=VALUE"),
        ("beam processors=mine.py:Bias", "no default for width. Set processors.width=VALUE"),
    ],
)
def test_bad_settings_of_a_users_part_name_the_remedy(make, mine, description, message):
    with pytest.raises(InputError, match=message):
        make(description)


@pytest.mark.contract
def test_smc_and_contrast_can_be_swept(generator, tiny_run, tmp_path):
    grid = {
        "smc": {"particles": [2], "power": [1, 8], "phrases": "dog"},
        "greedy": {"contrast": str(tiny_run), "contrast_weight": [0, 0.5]},
    }
    references = ["the dog runs", "", "girl opens door"]
    rows = jaxgen.ablate(generator, SOURCES, references, out=tmp_path, grid=grid).table.rows
    assert [row["power"] for row in rows[:2]] == [1, 8]
    assert [row["contrast_weight"] for row in rows[2:]] == [0, 0.5]
    (likely,), _, (unlikely,) = generator.stream(
        SOURCES, make_decoder("smc", {"particles": 2, "phrases": "dog"}, generator)
    )
    assert likely.as_json()["constraint_log_prob"] > -1 > -3 > unlikely.constraint_log_prob
