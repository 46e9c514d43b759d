import gzip
import os
import sys
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxgen.data import lines
from jaxgen.data.lines import load_lines, read_lines, zip_lines
from jaxgen.errors import InputError

CLEAN = ["Ein Mädchen läuft.", "", "Zwei Männer."]
TEXT = "\n".join(CLEAN) + "\n"


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (TEXT.encode(), "utf-8-sig"),
        (TEXT.replace("\n", "\r\n").strip().encode("utf-8-sig"), "utf-8-sig"),
        (TEXT.encode("utf-8-sig"), "utf-8"),
        (unicodedata.normalize("NFD", TEXT).encode(), "utf-8-sig"),
        (gzip.compress(TEXT.encode()), "utf-8-sig"),
        (TEXT.encode("latin-1"), "latin-1"),
        (TEXT.replace("\n", "\r\n").encode("utf-16"), "utf-16"),
    ],
    ids=["clean", "windows", "bom", "decomposed", "gzip", "latin-1", "utf-16"],
)
def test_every_way_of_saving_gives_the_clean_lines(file, data, encoding):
    assert list(read_lines(file(data), encoding)) == CLEAN


def test_only_lf_ends_a_line(file):
    odd = ["a\u2028b", "a\x85b\x0cc", "a\tb\rc"]
    assert list(read_lines(file("\n".join(odd).encode()))) == odd


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_has_no_lines(file, data):
    assert list(read_lines(file(data), "utf-8")) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text("aü \t\x85\u2028\u0308я北😀")),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 9),
)
def test_chunk_boundaries_change_nothing(file, monkeypatch, texts, end, chunk):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", chunk)
    path = file("".join(text + end for text in texts).encode("utf-8-sig"))
    assert list(read_lines(path)) == [unicodedata.normalize("NFC", text) for text in texts]


@pytest.mark.parametrize("good", [0, 2, 30_000])
def test_wrong_encoding_names_the_line_and_the_option(file, good):
    path = file("schön\n".encode() * good + "schön\n".encode("latin-1"))
    with pytest.raises(InputError, match=rf"text.de, line {good + 1}: not UTF-8.*Set encoding"):
        list(read_lines(path))


@pytest.mark.parametrize("encoding", ["latin-99", "base64"])
def test_unknown_encoding(file, encoding):
    with pytest.raises(InputError, match="Unknown encoding"):
        list(read_lines(file(b"a"), encoding))


def test_cut_gzip_is_an_error(file):
    with pytest.raises(InputError, match="cut short"):
        list(read_lines(file(gzip.compress(TEXT.encode())[:-12])))


def test_an_endless_line_is_refused(file, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100_000)
    with pytest.raises(InputError, match="line 2: over the limit of 100,000"):
        list(read_lines(file(b"short\n" + b"a" * 200_000)))


def test_standard_input_yields_a_line_before_the_next_arrives(monkeypatch):
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        reader = read_lines("-")
        os.write(write_end, b"first\nsec")
        assert next(reader) == "first"
        os.write(write_end, b"ond")
        os.close(write_end)
        assert list(reader) == ["second"]


def test_files_of_different_lengths_give_both_counts(file):
    short, long = file(b"1\n2\n", "short"), file(b"1\n2\n3\n4\n5", "long")
    with pytest.raises(InputError, match=r"short has 2 lines but .*long has 5"):
        list(zip_lines(short, long))
    with pytest.raises(InputError, match=r"long has 5 lines but .*short has 2"):
        list(zip_lines(long, long, short))


def test_a_file_too_large_to_hold_may_still_be_streamed(file, monkeypatch):
    monkeypatch.setattr(lines, "MAX_HELD_LINES", 2)
    with pytest.raises(InputError, match="over the limit of 2 lines"):
        load_lines(file(TEXT.encode()))
    assert list(read_lines(file(TEXT.encode()))) == CLEAN


def test_a_stray_cr_in_a_single_line_and_a_late_nul_are_text(file):
    assert load_lines(file(b"a\rb\n")) == load_lines(file(b"a\rb")) == ["a\rb"]
    assert load_lines(file(b"a" * 200 + b"\n\0")) == ["a" * 200, "\0"]
