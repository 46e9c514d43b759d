"""Minimum Bayes risk on text, with any metric."""

import pickle
import random
import statistics

import numpy as np
import pytest
import sacrebleu

import jaxgen
from jaxgen import InputError, decoding, metrics
from jaxgen.constraints import Regex
from jaxgen.runs.digest import digest
from jaxgen.runs.utilities import TextUtility

SAMPLES = ["the dog runs home", "a dog runs", "the dog runs home", "the girl opens a door", ""]
SOURCES = ["der Hund läuft ☃", "", "das Mädchen öffnet die Tür"]
SAMPLER = decoding.Sample(samples=8, temperature=3)


@pytest.fixture(scope="module")
def generator(tiny_run):
    return jaxgen.load(tiny_run)


@pytest.mark.parametrize("name", sorted(set(metrics.NAMES) - {"bertscore"}))
def test_any_metric_gives_the_mean_of_its_segment_scores(name):
    metric = metrics.get(name)

    def score(candidate, reference):
        return metric.segment_scores(metric.against([reference]).statistics([candidate])).item()

    means = np.array([statistics.fmean(score(a, b) for b in SAMPLES) for a in SAMPLES])
    expected = -means if name in ("ter", "wer", "cer", "ser") else means
    assert TextUtility(name).expected(SAMPLES, "") == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_aggregated_chrf_is_sacrebleus_formula_on_the_mean_of_its_counts(seed):
    choose, peer = random.Random(seed).choices, sacrebleu.CHRF()
    samples = choose([" ".join(choose(["the", "dog", "at", "a"], k=9)) for _ in range(5)], k=8)

    def score(candidate):
        counts = [peer._extract_corpus_statistics([candidate], [[each]])[0] for each in samples]
        return peer._compute_f_score(np.mean(counts, axis=0))

    found = TextUtility("chrf", aggregate=True).expected(samples, "")
    assert found == pytest.approx(list(map(score, samples)))


@pytest.mark.parametrize("name", ["chrf", "bleu"])
def test_aggregation_loses_nothing_where_the_references_agree(name):
    metric, references = metrics.get(name), ["the dog runs to the door"] * 3
    expected = metric.pairwise(SAMPLES, references, "").mean(axis=1)
    assert metric.aggregated(SAMPLES, references, "") == pytest.approx(expected)


def test_settings_from_text():
    def longer(outputs, references, sources, by=1):
        return [by * len(output) for output in outputs]

    given = {"utility": "bleu", "utility.aggregate": "true", "utility.lowercase": "true"}
    assert TextUtility.from_settings(given) == TextUtility("bleu", aggregate=True, lowercase=True)
    assert TextUtility.from_settings({"utility.aggregate": "false"}) == TextUtility()
    own = TextUtility.from_settings({"utility": longer, "utility.by": "3"})
    assert own.expected(["a", "bb"], "").tolist() == [3, 6]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"utility": "ter", "utility.aggregate": "true"}, "ter cannot aggregate"),
        ({"utility.aggregate": "maybe"}, "aggregate=maybe"),
        ({"utility.lowercas": "true"}, "Did you mean 'lowercase'"),
        ({"utility": lambda candidates, references: [1, 2]}, r"must return shape \(2, 2\)"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        TextUtility.from_settings(settings).expected(["a", "b"], "")


def test_a_utility_is_known_by_its_definition():
    plain = [TextUtility(), TextUtility("bleu"), TextUtility(aggregate=True)]
    assert pickle.loads(pickle.dumps(plain)) == plain
    own = [TextUtility(lambda a, b: 1), TextUtility(lambda a, b: 2)]
    assert len(set(map(digest, (plain + own) * 2))) == 5


def test_a_metric_reads_each_source_as_it_was_written(generator):
    def near(outputs, references, sources):
        assert set(sources) < set(SOURCES)
        return [-abs(len(a) - len(b)) for a, b in zip(outputs, sources, strict=True)]

    mbr = decoding.MBR(sampler=SAMPLER, utility=TextUtility(near), n_best=2)
    chosen, drawn = (list(generator.stream(SOURCES, each)) for each in (mbr, SAMPLER))
    assert [output.text for output in chosen[1]] == ["", ""]
    for source, best, samples in list(zip(SOURCES, chosen, drawn, strict=True))[::2]:
        gaps = {tuple(each.tokens): abs(len(each.text) - len(source)) for each in samples}
        assert [-each.score for each in best] == sorted(gaps.values())[:2]
        assert [gaps[tuple(each.tokens)] for each in best] == sorted(gaps.values())[:2]


def test_an_error_in_a_utility_keeps_its_traceback(generator):
    def buggy(outputs, references, sources):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        generator.generate(SOURCES, decoding.MBR(sampler=SAMPLER, utility=TextUtility(buggy)))
    assert raised.traceback[-1].name == "buggy"


@pytest.mark.contract
@pytest.mark.parametrize("utility", [TextUtility("ter"), TextUtility("bleu", aggregate=True)])
def test_the_decoders_contract_holds_on_text(generator, utility):
    """Constraints bind, figures are the model's own, and batch mates change nothing."""
    mbr = decoding.MBR(sampler=SAMPLER, utility=utility, processors=(Regex("the [a-z ]+"),))
    found = [outputs[0] for outputs in generator.stream(SOURCES, mbr, token_log_probs=True)]
    assert generator.generate(SOURCES[:1], mbr) == [found[0].text]
    for output in found[::2]:
        assert output.text.startswith("the ")
        assert sum(output.token_log_probs) == pytest.approx(output.log_prob, abs=1e-3)
