import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxgen.data.vectors import read_vectors
from jaxgen.errors import InputError


@pytest.fixture
def read(tmp_path):
    def run(text, wanted):
        (tmp_path / "vectors.txt").write_bytes(text.encode())
        vectors = read_vectors(tmp_path / "vectors.txt", wanted)
        assert all(vector.dtype == np.float32 for vector in vectors.values())
        return {word: vector.tolist() for word, vector in vectors.items()}

    return run


@pytest.mark.parametrize("header", ["", "5 2\r\n"], ids=["glove", "word2vec"])
def test_reads_the_wanted_words(read, header):
    text = header + "für 1 -2.5 \r\n. . . 9 9\n. 5e-1 0\n\n2\t3 4\nfür 7 7\nother 0 0"
    assert read(text, {"für", ".", "2", "absent"}) == {"für": [1, -2.5], ".": [0.5, 0], "2": [3, 4]}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(
        st.text("aя1\xa0", min_size=1),
        st.lists(
            st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=3, max_size=3
        ),
        min_size=1,
    )
)
def test_round_trip(read, vectors):
    text = "".join(f"{word} {' '.join(map(repr, vector))}\n" for word, vector in vectors.items())
    assert read(text, vectors) == vectors


@pytest.mark.parametrize("line", ["b 1", "b 1 2 3", "b 1,5 2", "b nan 1", "b 1e99 1"])
def test_a_bad_vector_names_its_line(read, line):
    with pytest.raises(InputError, match="line 2: expected a word and 2 finite numbers"):
        read(f"a 1 2\n{line}\n", {"b"})


@pytest.mark.parametrize("text", ["", "a,1,2\n"])
def test_a_file_without_vectors(read, text):
    with pytest.raises(InputError, match="word2vec or GloVe"):
        read(text, {"a"})
