import gzip
import io
import os
import stat
import sys
import threading
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxgen.data import lines
from jaxgen.data.lines import open_output, read_lines, zip_lines
from jaxgen.errors import InputError

CLEAN = ["Ein Mädchen läuft.", "", "Zwei Männer."]
TEXT = "\n".join(CLEAN) + "\n"


@pytest.fixture
def file(tmp_path):
    def write(data, name="text.de"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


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
    with pytest.raises(InputError, match=rf"text.de, line {good + 1}: not UTF-8.*--encoding"):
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


def test_output_may_be_the_input(file):
    path = file(b"a\nb\n")
    with open_output(path) as out:
        out.writelines(f"{line.upper()}\n" for line in read_lines(path))
    assert path.read_bytes() == b"A\nB\n"


def test_an_error_leaves_the_old_output_and_nothing_else(file, tmp_path):
    path = file(b"old")
    with pytest.raises(KeyboardInterrupt), open_output(path) as out:
        out.write("new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_survive(file, tmp_path):
    path, link = file(b"old"), tmp_path / "link"
    path.chmod(0o600)
    link.symlink_to(path.name)
    with open_output(link) as out:
        out.write("new")
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_a_named_pipe_is_written_to_and_stays(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    with open_output(pipe) as out:
        out.write("text")
    reader.join()
    assert received == ["text"]
    assert pipe.is_fifo()


def test_gz_output_is_gzipped(tmp_path):
    with open_output(tmp_path / "out.gz") as out:
        out.write(TEXT)
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == TEXT


def test_a_missing_folder_is_reported_under_the_name_given(tmp_path):
    path = tmp_path / "nowhere" / "out"
    with pytest.raises(FileNotFoundError) as error, open_output(path):
        pass
    assert error.value.filename == str(path)


def test_standard_output_is_utf8_in_any_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    with open_output(None) as out:
        out.write("Привет\n")
    assert sys.stdout.buffer.getvalue().decode() == "Привет\n"
