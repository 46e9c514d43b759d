"""Published models, which these tests download, against transformers."""

import gzip
import json
import re

import pytest

import jaxgen
from jaxgen import decoding
from jaxgen.constraints import Regex
from jaxgen.generation.decoders import make_decoder
from tests.pretrained.peer import ask

NEAR_TIE, NEW_TOKENS, WIDTHS = 1e-3, 20, (1, 4)
LINE = "translate English to German: A dog runs."
PROMPTS = {
    "google-t5/t5-small": lambda words: "translate English to German: " + " ".join(words),
    "google/flan-t5-small": lambda words: " ".join(words) + " What happens next?",
    "facebook/bart-base": lambda words: " ".join([*words[:3], "<mask>", *words[5:]]),
    "openai-community/gpt2": lambda words: " ".join(words[:-2]),
    "HuggingFaceTB/SmolLM2-135M-Instruct": lambda words: "Make this a question: " + " ".join(words),
}


def first_lines(path, count):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return file.read().split("\n")[:count]


def assert_same_but_for_near_ties(generator, lines, decoder, theirs):
    margins = {}
    found = zip(lines, generator.stream(lines, decoder), theirs, strict=True)
    for line, (ours, *_), other in found:
        if ours.text != other["text"]:
            margins[ours.text, other["text"]] = margin(generator, decoder, line, ours, other)
    print(f"{len(lines) - len(margins)} of {len(lines)} are the same. Margins: {margins}")
    assert len(margins) <= 2
    assert max(margins.values(), default=0) < NEAR_TIE


def margin(generator, decoder, line, ours, other):
    """Between the two scores, or for greedy search between the first tokens that differ."""
    ends = [n + 1 for n, token in enumerate(other["tokens"]) if token in generator.model.eos_ids]
    targets = [ours.tokens, other["tokens"][: min(ends, default=None)]]
    assert targets[0] != targets[1], f"The same tokens give {ours.text!r} and {other['text']!r}."
    left, right = generator.force(generator.intake()([line, line]), targets)
    if decoder.width > 1:
        return abs(left.sum() / left.size**decoder.alpha - right.sum() / right.size**decoder.alpha)
    fork = next(n for n, (a, b) in enumerate(zip(*targets, strict=False)) if a != b)
    return abs(left[fork] - right[fork])


@pytest.mark.peer
@pytest.mark.parametrize("name", PROMPTS)
def test_it_writes_what_transformers_does(name, public_data, peer_python):
    captions = first_lines(public_data / "multi30k/test_2016_flickr.en.gz", 50)
    lines, chat = [PROMPTS[name](caption.split()) for caption in captions], "Instruct" in name
    settings = [{"num_beams": width, "max_new_tokens": NEW_TOKENS} for width in WIDTHS]
    request = {"name": name, "lines": lines, "chat": chat, "settings": settings, "batch": 25}
    answers = ask(peer_python, "peer_generate.py", **request)
    generator = jaxgen.load(f"hf:{name}", chat=chat)
    for width, theirs in zip(WIDTHS, answers, strict=True):
        given = {"width": width, "max_length": NEW_TOKENS}
        if not generator.defaults:
            given["rule"] = "transformers"
        decoder = make_decoder("beam", given, generator)
        assert_same_but_for_near_ties(generator, lines, decoder, theirs)


@pytest.mark.peer
def test_bart_large_cnn_does_so_with_no_settings(public_data, peer_python):
    name, records = "facebook/bart-large-cnn", public_data / "cnndm/test.cased.first500.jsonl.gz"
    lines = [json.loads(record)["article"] for record in first_lines(records, 30)]
    request = {"name": name, "lines": lines, "chat": False, "settings": [{}], "batch": 1}
    (theirs,) = ask(peer_python, "peer_generate.py", **request)
    generator = jaxgen.load(f"hf:{name}", truncate=True)
    assert_same_but_for_near_ties(generator, lines, generator.default_decoder(), theirs)


@pytest.fixture(scope="module")
def small():
    return jaxgen.load("hf:google-t5/t5-small")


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
