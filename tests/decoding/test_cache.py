import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.decoding import Cache
from jaxgen.decoding.arrays import take

EXAMPLES, ROWS, ROOM = 2, 3, 32
ENTRIES = np.arange(EXAMPLES * ROWS * ROOM, dtype=np.int32).reshape(EXAMPLES, ROWS, ROOM)


def tables(high):
    values = st.lists(st.integers(0, high), min_size=EXAMPLES * ROWS, max_size=EXAMPLES * ROWS)
    return values.map(lambda flat: np.int32(flat).reshape(EXAMPLES, ROWS))


def total(cache):
    def add(total, entries, positions):
        return total + entries.sum(where=positions < cache.length)

    return cache.fold(add, jnp.int32(0))


@jax.jit
@jax.vmap
def reorder_and_sum(cache, index):
    (reordered,) = take((cache,), index)
    return reordered, jax.vmap(total)(reordered)


@given(lengths=tables(ROOM), index=tables(ROWS - 1))
def test_reordering_equals_a_gather_wherever_there_are_entries(lengths, index):
    found, totals = jax.device_get(reorder_and_sum(Cache(entries=ENTRIES, length=lengths), index))
    for place in np.ndindex(index.shape):
        parent = place[0], index[place]
        held = ENTRIES[parent][: lengths[parent]]
        assert found.entries[place][: found.length[place]].tolist() == held.tolist()
        assert totals[place] == held.sum()


def test_the_room_that_no_hypothesis_has_reached_is_not_moved():
    room = np.tile(ENTRIES, 2)
    lengths, index = np.full((EXAMPLES, ROWS), 2, np.int32), np.zeros((EXAMPLES, ROWS), np.int32)
    found, _ = jax.device_get(reorder_and_sum(Cache(entries=room, length=lengths), index))
    assert (found.entries[..., ROOM:] == room[..., ROOM:]).all()


def test_another_number_of_rows_is_a_plain_gather():
    found = take(Cache(entries=ENTRIES[0], length=np.int32([1, 2, 3])), np.int32([2, 0]))
    assert (found.entries == ENTRIES[0, [2, 0]]).all()
    assert found.length.tolist() == [3, 1]
