"""What hosts send each other, with the collectives replaced by ones that echo."""

import errno

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import multihost_utils

from jaxgen import InputError, hosts


@pytest.fixture(autouse=True)
def two_hosts(monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(multihost_utils, "broadcast_one_to_all", lambda own, **_: own.copy())
    monkeypatch.setattr(multihost_utils, "process_allgather", lambda own: np.stack([own, own]))


def test_arrays_and_plain_values_arrive_as_they_were():
    plain = {"file": b"\0\xff", "ä": [None, True, 2**40, 0.1, "x" * 2000]}
    arrays = [np.ones((2, 0), np.uint64), np.array(1.5, jnp.bfloat16), np.float32(2)]
    first, (found_plain, found_arrays) = hosts.gather([plain, arrays])
    assert found_plain == first[0] == plain
    for found, sent in zip(found_arrays, arrays, strict=True):
        np.testing.assert_array_equal(found, sent, strict=True)


def test_an_object_cannot_be_sent():
    with pytest.raises(TypeError):
        hosts.gather(print)


@pytest.mark.parametrize(
    "error", [InputError("Bad."), FileNotFoundError(errno.ENOENT, "No such file", "run")]
)
def test_the_leaders_error_reaches_every_host(error):
    @hosts.on_leader
    def fail():
        raise error

    with pytest.raises(type(error)) as caught:
        fail()
    assert str(caught.value) == str(error)
