import itertools
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.data.batches import Batches
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.shapes import choose_shapes
from jaxgen.data.tokens import TokenCache

LENGTHS = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=60)


def batches_of(lengths, folder, budget=40):
    pairs = [([n] * source, [-n] * target) for n, (source, target) in enumerate(lengths, 1)]
    TokenCache.write(Path(folder), pairs)
    return pairs, Batches(TokenCache(Path(folder)), budget, most_shapes=3)


@given(LENGTHS, st.integers(1, 200))
def test_an_epoch_holds_every_pair_once_in_a_few_shapes(lengths, budget):
    with tempfile.TemporaryDirectory() as folder:
        pairs, batches = batches_of(lengths, folder, budget)
        epoch = list(itertools.islice(batches.stream(seed=3), batches.per_epoch))
    seen = [
        (source[source != 0].tolist(), target[target != 0].tolist())
        for batch in epoch
        for source, target in zip(batch.source, batch.target, strict=True)
        if source.any()
    ]
    assert sorted(seen) == pairs
    assert len({(batch.source.shape, batch.target.shape) for batch in epoch}) <= 3


@given(LENGTHS, st.integers(0, 70))
def test_a_stream_can_start_anywhere_and_its_shapes_ignore_the_seed(lengths, start):
    with tempfile.TemporaryDirectory() as folder:
        _, batches = batches_of(lengths, folder)
        unbroken = next(itertools.islice(batches.stream(seed=1), start, None))
        resumed, reseeded = next(batches.stream(1, start)), next(batches.stream(2, start))
    assert all(map(np.array_equal, unbroken, resumed))
    assert list(map(np.shape, unbroken)) == list(map(np.shape, reseeded))


def test_shapes_find_the_clusters():
    lengths = np.array([(5, 4)] * 50 + [(30, 3)] * 50 + [(20, 22)] * 50 + [(30, 22)])
    shapes, chosen = choose_shapes(lengths, 4)
    np.testing.assert_array_equal(shapes[chosen], lengths)


def test_the_length_limit_covers_all_but_one_pair_in_a_thousand_and_is_not_much_higher():
    random = np.random.default_rng(0)
    source = random.integers(2, 60, 20_000)
    target = random.poisson(1.5 * source) + 1
    limit = LengthLimit.fit(np.stack([source, target], 1))
    assert 0.999 <= np.mean(target <= np.vectorize(limit)(source)) < 0.9999
    assert limit(5000) > 1.5 * 5000
