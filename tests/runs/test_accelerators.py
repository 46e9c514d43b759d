"""How a corpus is cut, and Python's work overlapped, on an accelerator's schedule."""

import dataclasses
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen import decoding
from jaxgen.decoding import platforms
from jaxgen.generation.batching import Load, plan
from jaxgen.generation.overlap import overlapped
from jaxgen.generation.placement import Placement
from tests.models.tiny_transformers import transformer
from tests.toy_corpus import toy_pairs


def on_accelerator(device_bytes=None):
    return platforms.using(dataclasses.replace(platforms.ACCELERATOR, device_bytes=device_bytes))


@given(
    st.lists(st.integers(1, 9000), max_size=300),
    st.sampled_from([1, 5, 500, 9000]),
    st.sampled_from([0, 10**9]),
    st.integers(1, 50),
)
def test_each_line_has_one_place_and_the_slots_fit(lengths, rows, weights, fitting):
    with on_accelerator():
        chunks = list(plan(lengths, Load(rows, weights, fitting=lambda length: fitting)))
    assert sorted(place for chunk in chunks for place in chunk.places) == list(range(len(lengths)))
    assert all(len(chunk.places) <= chunk.size and chunk.slots <= fitting for chunk in chunks)


def test_every_device_gets_a_share():
    with on_accelerator():
        chunks = list(plan([20] * 4096, Load(rows=5, devices=range(4))))
    assert [len(chunk.places) for chunk in chunks] == [1024] * 4


def test_the_caches_of_all_layers_count_against_the_memory():
    where = Placement(transformer("rotary"))
    caches = 32 * 1024 * 2 * 2 * 6 * 4  # samples, positions, layers, keys and values, size, bytes
    with on_accelerator(device_bytes=100 * caches):
        assert 10 < where.fitting(rows=32, length=32, max_length=1024) <= 25


@pytest.mark.contract
def test_the_text_is_the_same(tiny_run):
    sources = ["", *(text for text, _ in toy_pairs(39, 4))] * 110  # two windows, with refills
    expected = jaxgen.load(tiny_run).generate(sources[:40], decoding.Greedy())
    with on_accelerator(device_bytes=1 << 40):
        assert jaxgen.load(tiny_run).generate(sources, decoding.Greedy()) == expected * 110


def test_a_search_runs_while_the_next_lines_are_read_and_the_last_are_written():
    read, written = threading.Event(), threading.Event()

    def windows():
        yield read
        read.set()
        yield written
        raise ValueError("a bad line")

    with on_accelerator():
        results = overlapped(lambda event: event.wait(60), windows())
        assert next(results)
        written.set()
        assert next(results)
        with pytest.raises(ValueError, match="a bad line"):
            next(results)
