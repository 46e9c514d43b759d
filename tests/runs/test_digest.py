import hashlib
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import Regex
from jaxgen.runs.config import LengthSettings
from jaxgen.runs.digest import digest
from jaxgen.user_code import resolve

MINE = """
import functools
import jax
from jaxgen import decoding
import digest_helpers

FLOOR = -1

@jax.jit
def raised(x, by=2):
    return max(x, FLOOR) * by

def unused():
    return 3

class Base(decoding.Greedy):
    @property
    def rows(self):
        return 4

class Mine(Base):
    weight: float = 5.0

    @functools.cached_property
    def scale(self):
        return [raised(each) + 6 for each in digest_helpers.sizes(Mine)]

    @classmethod
    def usual(cls):
        return 7
"""


def test_plain_values_and_files_have_the_digests_that_stored_sweeps_hold(tmp_path):
    (path := tmp_path / "data").write_bytes(b"abc")
    text = f'{{"a": [1, null], "b": "{hashlib.sha256(b"abc").hexdigest()}"}}'
    assert digest({"b": path, "a": (1, None)}) == hashlib.sha256(text.encode()).hexdigest()[:10]


def test_equal_contents_agree_however_they_were_written():
    assert digest(decoding.Beam()) == digest(decoding.Beam(width=5, alpha=1))
    assert digest(LengthSettings()) == digest(LengthSettings.parse(LengthSettings().flat()))
    assert digest([{"a", "b"}, jnp.ones(2)]) == digest([{"b", "a"}, np.ones(2, np.float32)])
    assert digest(jax.random.key(0)) == digest(jax.random.key(0))


def test_any_difference_shows():
    weights = np.zeros(10_000, np.float32)
    nudged = weights.copy()
    nudged[5000] = 1e-30
    values = [
        *(weights, nudged, weights.reshape(100, 100), weights.view(np.int32), weights[:0]),
        *(weights.astype(jnp.bfloat16), jax.random.key(0), jax.random.key(1)),
        *(LengthSettings(truncate_source=flag) for flag in (False, True)),
        *(decoding.Beam(), decoding.Beam(alpha=0.9), decoding.Beam(rule="fairseq")),
        *(decoding.Beam(processors=(Regex(pattern),)) for pattern in "ab"),
        *(lambda x: x, lambda x: -x),
    ]
    assert len(set(map(digest, values))) == len(set(map(digest, values * 2))) == len(values)


@pytest.fixture
def digest_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def digest_of(text, size=8):
        (tmp_path / "digest_helpers.py").write_text(f"def sizes(_):\n    return [{size}]")
        sys.modules.pop("digest_helpers", None)
        (tmp_path / "mine.py").write_text(f"{text}# {size}")
        return digest(resolve(f"{tmp_path}/mine.py:Mine")())

    return digest_of


def test_the_users_code_counts_with_all_that_it_uses_and_nothing_else(digest_of):
    before = digest_of(MINE)
    edited = {digit: digest_of(MINE.replace(digit, "9")) for digit in "1234567"}
    assert [digit for digit in edited if edited[digit] == before] == ["3"]
    assert digest_of(MINE, size=9) != before == digest_of(f"# A comment.\n{MINE}")


@pytest.mark.slow
def test_the_users_code_has_the_same_digest_in_a_script(digest_of, tmp_path):
    before = digest_of(MINE)
    script = f"{MINE}\nfrom jaxgen.runs.digest import digest\nprint(digest(Mine()))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().strip() == before


def test_what_cannot_be_read_never_matches():
    numbers = (number for number in range(3))
    assert digest(numbers) != digest(numbers)
