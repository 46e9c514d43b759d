import json
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxgen import decoding
from tests.decoding.toys import BOS, EOS, Table, make_sources, outputs_of

PROCESSORS = (
    decoding.BannedTokens([BOS]),  # which transformers would count as a token already used
    decoding.RepetitionPenalty(penalty=1.3),
    decoding.NoRepeatedNgrams(size=2),
    decoding.MinLength(length=2),
)


@pytest.mark.peer
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"stop": "finished", "alpha": 0.6}, {"early_stopping": True, "length_penalty": 0.6}),
        ({"stop": "bound", "alpha": 2}, {"early_stopping": "never", "length_penalty": 2.0}),
        (
            {"processors": PROCESSORS},
            {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2, "min_new_tokens": 2}
            | {"suppress_tokens": [BOS]},
        ),
    ],
)
def test_the_same_n_best_as_generate(peer_python, ours, theirs):
    table, sources, limits = (
        Table(vocab=11, end_bias=0.7),
        make_sources(200),
        np.arange(200) % 9 + 3,
    )
    beam = decoding.Beam(rule="transformers", width=4, n_best=4, max_length=11, **ours)
    found = jax.device_get(decoding.decode(beam, table.model, sources, limits=limits))

    job = {
        "logits": table.logits.tolist(),
        "bos": BOS,
        "eos": EOS,
        "examples": [[table.first_node(s), int(n)] for s, n in zip(sources, limits, strict=True)],
        "settings": {"num_beams": 4, "num_return_sequences": 4} | theirs,
    }
    command = [peer_python, Path(__file__).with_name("transformers_peer.py")]
    expected = json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))
    assert len(expected) == len(sources)
    for row, peer in enumerate(expected):
        assert outputs_of(found, row) == list(map(tuple, peer["tokens"]))
        np.testing.assert_allclose(found.scores[row], peer["scores"], atol=1e-4)
