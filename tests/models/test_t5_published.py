"""The published t5-small and flan-t5-small, which these tests download."""

import re

import pytest

import jaxgen
from experiments.benchmarks.t5 import MAX_LENGTH, MODEL, ask_peer, prompts
from jaxgen import decoding
from jaxgen.constraints import Regex

NEAR_TIE = 1e-3
LINE = "translate English to German: A dog runs."


@pytest.fixture(scope="module")
def small():
    return jaxgen.load(f"hf:{MODEL}")


def disagreements(generator, model, lines, width, peer_python):
    request = {"model": model, "lines": lines, "width": width, "max_length": MAX_LENGTH}
    theirs = ask_peer(peer_python, peer="transformers", **request)["texts"]
    beam = decoding.Beam(width=width, rule="transformers", max_length=MAX_LENGTH)
    ours = (outputs[0] for outputs in generator.stream(lines, beam))
    return [row for row in zip(lines, ours, theirs, strict=True) if row[1].text != row[2]]


def margin(generator, line, ours, theirs, width):
    """Between the two scores, or for greedy search between the first tokens that differ."""
    targets = [ours.tokens, *generator.target.encode([theirs])]
    left, right = generator.force(generator.source.encode([line]) * 2, targets)
    if width > 1:
        return abs(left.mean() - right.mean())
    fork = next(n for n, (a, b) in enumerate(zip(*targets, strict=False)) if a != b)
    return abs(left[fork] - right[fork])


@pytest.mark.peer
@pytest.mark.parametrize("width", [1, 5])
def test_t5_small_writes_what_transformers_does(width, small, public_data, peer_python):
    differing = disagreements(small, MODEL, prompts(200), width, peer_python)
    margins = [margin(small, *row, width) for row in differing]
    print(f"{200 - len(differing)} of 200 are the same; the others' margins: {margins}")
    assert len(differing) <= 2
    assert max(margins, default=0) < NEAR_TIE


@pytest.mark.peer
def test_so_does_flan_t5_small_on_long_sources(public_data, peer_python):
    model, lines = "google/flan-t5-small", prompts(24)
    story = " ".join(line.partition(": ")[2] for line in lines)
    lines = [f"summarize: {story}", f"{story} Who wears an orange hat?"]
    assert not disagreements(jaxgen.load(f"hf:{model}"), model, lines, 5, peer_python)


@pytest.mark.slow
def test_exact_search_certifies_the_best_translation(small):
    exact = decoding.AStar(width=4, frontier=64, budget=500, alpha=0, max_length=12)
    ((best,),) = small.stream([LINE], exact)
    assert (best.text, best.certified) == ("Ein Hund läuft.", True)


@pytest.mark.slow
def test_a_regex_holds(small):
    pattern = r"Der [A-Z]\w+ rennt( \w+)?\."
    (text,) = small.generate([LINE], decoding.Beam(max_length=12, processors=(Regex(pattern),)))
    assert re.fullmatch(pattern, text)
    assert "Hund" in text


@pytest.mark.slow
def test_mbr_picks_a_translation(small):
    mbr = decoding.MBR(sampler=decoding.Sample(samples=8, epsilon=0.02), max_length=12)
    assert "Hund" in small.generate([LINE], mbr)[0]
