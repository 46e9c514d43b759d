"""An accelerator cuts a corpus, and writes its results, in another way than the CPU does."""

from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen import decoding
from jaxgen.decoding import platforms
from jaxgen.generation.batching import Load, plan
from tests.toy_corpus import toy_pairs


def as_on_a_gpu():
    return platforms.using(platforms.ACCELERATOR)


@given(st.lists(st.integers(1, 9000), max_size=300), st.sampled_from([1, 5, 500, 9000]))
def test_each_line_has_one_slot_of_its_own(lengths, rows):
    with as_on_a_gpu():
        chunks = list(plan(lengths, Load(rows)))
    assert sorted(place for chunk in chunks for place in chunk.places) == list(range(len(lengths)))
    assert all(len(chunk.places) <= chunk.size == chunk.slots for chunk in chunks)


def test_the_text_is_the_same(tiny_run):
    generator, sources = jaxgen.load(tiny_run), ["", *(text for text, _ in toy_pairs(39, 4))]
    expected = generator.generate(sources, decoding.Greedy())
    with as_on_a_gpu():
        assert generator.generate(sources, decoding.Greedy()) == expected
