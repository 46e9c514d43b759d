"""The rules named for other tools, against those tools' own searches on toy models."""

import json
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.decoding.part import Part
from jaxgen.generation.decoders import make_decoder
from tests.decoding.toys import BOS, EOS, PAD, Table, make_sources, outputs_of

pytestmark = pytest.mark.peer

EXAMPLES, VOCAB, MAX_LENGTH = 60, 12, 11
LIMITS = np.arange(EXAMPLES) % 9 + 3
ENDS = EOS, 7

# Our settings, and theirs.
TRANSFORMERS = [
    ({}, {}),
    ({"stop": "finished", "alpha": 0.6}, {"early_stopping": True, "length_penalty": 0.6}),
    ({"stop": "bound", "alpha": 2}, {"early_stopping": "never", "length_penalty": 2.0}),
    ({"alpha": 0}, {"length_penalty": 0.0}),
    ({"alpha": -0.5}, {"length_penalty": -0.5}),
    (
        {"repetition_penalty": 1.3, "no_repeated_ngrams": 2, "min_length": 2},
        {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2, "min_new_tokens": 2},
    ),
    (
        {"no_repeated_ngrams": 1, "renormalise": True, "force_end": True},
        {"no_repeat_ngram_size": 1, "renormalize_logits": True, "forced_eos_token_id": EOS},
    ),
    (
        {"width": 1, "n_best": 1, "repetition_penalty": 2},
        {"num_beams": 1, "num_return_sequences": 1, "repetition_penalty": 2.0},
    ),
]
CTRANSLATE2 = [
    ({}, {}),
    ({"min_length": 0}, {"min_decoding_length": 0}),
    ({"alpha": 0}, {"length_penalty": 0}),
    ({"alpha": 0, "n_best": 1}, {"length_penalty": 0, "num_hypotheses": 1}),
    ({"alpha": 0, "patience": 2}, {"length_penalty": 0, "patience": 2}),
    ({"alpha": 0.6, "patience": 1.6}, {"length_penalty": 0.6, "patience": 1.6}),
    ({"repetition_penalty": 1.5}, {"repetition_penalty": 1.5}),
    (
        {"no_repeated_ngrams": 2, "min_length": 2},
        {"no_repeat_ngram_size": 2, "min_decoding_length": 2},
    ),
    (
        {"width": 1, "n_best": 1, "repetition_penalty": 2},
        {"beam_size": 1, "num_hypotheses": 1, "repetition_penalty": 2},
    ),
]


class Prompted(Part):
    """A table model whose source is also its prompt."""

    table: decoding.StepModel
    bos_id, eos_id, eos_ids = BOS, EOS, ENDS

    def init(self, source):
        return self.table.init(source)

    def step(self, *arguments):
        return self.table.step(*arguments)

    def prompt_tokens(self, source):
        return jax.numpy.append(jax.numpy.where(source == PAD, -1, source), BOS)


def ask(python, script, **job):
    command = [python, Path(__file__).with_name(script)]
    return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))


def assert_agrees(settings, model, sources, expected):
    beam = make_decoder("beam", {"width": 4, "max_length": MAX_LENGTH} | settings, None)
    found = jax.device_get(decoding.decode(beam, model, sources, limits=LIMITS))
    assert len(expected) == EXAMPLES
    for row, peer in enumerate(expected):
        assert outputs_of(found, row) == list(map(tuple, peer["tokens"]))
        if peer["scores"]:
            np.testing.assert_allclose(found.scores[row], peer["scores"], atol=1e-4)


def test_the_same_n_best_as_transformers_with_a_prompt_and_two_end_tokens(peer_python, subtests):
    table, sources = Table(vocab=VOCAB, end_bias=0.2), make_sources(EXAMPLES) % VOCAB
    sources[np.isin(sources, ENDS)] = 3
    examples = [
        [table.first_node(source), [*source[source != PAD].tolist(), BOS], int(limit)]
        for source, limit in zip(sources, LIMITS, strict=True)
    ]
    settings = [{"num_beams": 4, "num_return_sequences": 4} | each for _, each in TRANSFORMERS]
    job = {"logits": table.logits.tolist(), "ends": ENDS, "examples": examples}
    answers = ask(peer_python, "transformers_peer.py", settings=settings, **job)
    for (ours, _), expected in zip(TRANSFORMERS, answers, strict=True):
        with subtests.test(str(ours)):
            ours = {"rule": "transformers", "n_best": 4} | ours
            assert_agrees(ours, Prompted(table=table.model), sources, expected)


def test_the_same_n_best_as_ctranslate2(peer_python, subtests):
    random = np.random.default_rng(0)
    by_token, by_position = random.standard_normal((2, EXAMPLES, VOCAB, VOCAB), np.float32)
    by_position[..., EOS] += 1
    model = decoding.FunctionModel(
        None,
        init=lambda _, tables: (tables, None),
        step=lambda _, tables, state, token, place: (tables[0][token] + tables[1][place], state),
        bos_id=BOS,
        eos_id=EOS,
    )
    examples = list(zip(by_token.tolist(), by_position.tolist(), LIMITS.tolist(), strict=True))
    usual = {"beam_size": 4, "num_hypotheses": 3}
    settings = [usual | each for _, each in CTRANSLATE2]
    answers = ask(peer_python, "ctranslate2_peer.py", settings=settings, examples=examples)
    for (ours, _), expected in zip(CTRANSLATE2, answers, strict=True):
        with subtests.test(str(ours)):
            ours = {"rule": "ctranslate2", "n_best": 3} | ours
            assert_agrees(ours, model, (by_token, by_position), expected)
