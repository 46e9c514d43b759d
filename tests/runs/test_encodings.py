"""Sources read before the search, kept for a grid, and spread over the cores."""

import numpy as np
import pytest

from jaxgen.generation import batching, encodings
from jaxgen.generation.batching import Chunk, Load, plan
from tests.models.tiny_transformers import transformer

LARGE = 100_000_000


@pytest.mark.parametrize(("room", "again"), [(0, 3), (4 * 8 * 5, 1), (1 << 20, 0)])
def test_a_source_is_read_once_while_there_is_room(room, again, monkeypatch):
    read = []

    def encode_texts(model, texts):
        read.extend(texts)
        return [np.outer(text, np.ones(8)).astype(np.float32) for text in texts]

    monkeypatch.setattr(encodings, "encode_texts", encode_texts)
    kept, sources = encodings.Encodings(transformer("relative"), room), [[3, 4], [5, 6, 7], [8]]
    for _ in range(2):
        padded = kept.of(Chunk([0, 1, 2, 0], size=5, length=3, slots=1), sources)
        assert padded[..., 0].tolist() == [[3, 4, 0], [5, 6, 7], [8, 0, 0], [3, 4, 0], [0, 0, 0]]
    assert len(read) == 3 + again


@pytest.mark.parametrize(
    ("lines", "weights"), [(4096, 0), (4096, LARGE), (200, LARGE), (16, LARGE)]
)
def test_sixteen_cores_get_equal_shares(lines, weights, monkeypatch):
    monkeypatch.setattr(batching, "usable_cores", lambda: 16)
    lengths = np.random.default_rng(0).integers(5, 32, lines).tolist()
    chunks = list(plan(lengths, Load(rows=5, weights=weights)))
    assert sorted(place for chunk in chunks for place in chunk.places) == list(range(lines))
    assert len(chunks) % 16 == 0
    assert np.ptp([len(chunk.places) for chunk in chunks]) <= 1


def test_prompts_that_wait_for_a_slot_take_bounded_memory():
    load = Load(rows=1, weights=LARGE, token_bytes=46_000)
    for chunk in plan([1000] * 500 + [100] * 3000, load):
        assert len(chunk.places) <= chunk.size
        assert chunk.size * chunk.length * load.token_bytes <= 1 << 28
