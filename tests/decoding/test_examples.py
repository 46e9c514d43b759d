"""The decoder and the processor in examples/."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.user_code import resolve
from tests.decoding import test_contract
from tests.decoding.toys import Table, make_sources, outputs_of

EXAMPLES = Path(__file__).parents[2] / "examples"
MIROSTAT, WATERMARK = f"{EXAMPLES}/mirostat.py:Mirostat", f"{EXAMPLES}/watermark.py:Watermark"
ENDLESS, SOURCES, KEY = Table(vocab=300, end_bias=-30), make_sources(4), jax.random.key(0)


def plain_surprisals(source, tokens, target, rate=0.1):
    ceiling = 2 * target
    for n, token in enumerate(tokens):
        p = np.exp(ENDLESS.next(source, tokens[:n]))
        p *= p >= min(2**-ceiling, p.max())
        yield (surprisal := -np.log2(p[token] / p.sum()))
        ceiling -= rate * (surprisal - target)


@pytest.mark.parametrize("target", [2.0, 4.0])
def test_mirostat_reaches_its_target(target):
    mirostat = resolve(MIROSTAT)(target=target, max_length=200)
    found = decoding.decode(mirostat, ENDLESS.model, SOURCES, key=KEY)
    for row, source in enumerate(SOURCES):
        (tokens,) = outputs_of(found, row)
        surprisals = list(plain_surprisals(source, tokens[:-1], target))
        assert np.mean(surprisals) == pytest.approx(target, abs=0.2)


@pytest.mark.contract
def test_mirostat_keeps_the_contract(monkeypatch, subtests):
    monkeypatch.setitem(test_contract.DECODERS, "mirostat", resolve(MIROSTAT)(target=1.0))
    test_contract.test_contract("mirostat", "table", subtests)


@pytest.mark.contract
def test_only_the_secret_shows_the_watermark():
    mark, other = resolve(WATERMARK)(), resolve(WATERMARK)(secret=1)
    sample = decoding.Sample(max_length=100, processors=(mark,))
    found = decoding.decode(sample, ENDLESS.model, SOURCES, key=KEY)
    for tokens in found.tokens[:, 0]:
        assert mark.z_score(tokens, ENDLESS.vocab) > 6
        assert abs(other.z_score(tokens, ENDLESS.vocab)) < 4


@pytest.mark.contract
def test_both_run_from_the_command_line_with_their_fields_as_settings(cli, tiny_run):
    done = cli(
        *("generate", tiny_run, "--format", "jsonl", "--decoder", MIROSTAT, "-s", "target=0.1"),
        *("-s", f"processors={WATERMARK}", "-s", "green_share=0", "-s", "strength=0.5"),
        stdin="der Hund läuft\n".encode(),
    )
    output = json.loads(done.stdout)
    assert output["text"] == "the dog runs"
    assert output["score"] == pytest.approx(output["log_prob"] - 0.5 * len(output["tokens"]), 1e-4)
