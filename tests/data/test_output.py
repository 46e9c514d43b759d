import gzip
import io
import os
import stat
import sys
import threading
from pathlib import Path

import pytest

from jaxgen.data.lines import read_lines
from jaxgen.data.output import check_local, open_output
from jaxgen.errors import InputError

TEXT = "Ein Mädchen läuft.\n"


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


@pytest.mark.parametrize("url", ["gs://bucket/run", Path("s3://bucket/run")])
def test_a_url_is_refused(url):
    with pytest.raises(InputError, match=r"^\w+://bucket/run is a URL"), open_output(url):
        pass


@pytest.mark.parametrize("path", ["C:/runs/a", "runs/gs:/a", "12:30/a", "lr:0.1", None])
def test_other_paths_with_a_colon_are_local(path):
    assert check_local(path) is None
