import logging
import subprocess
import sys

import jaxgen
from jaxgen import console


def test_a_log_gets_a_note_for_each_half_minute(monkeypatch, caplog):
    now = 0
    monkeypatch.setattr(console.time, "monotonic", lambda: now)
    with caplog.at_level(logging.INFO, "jaxgen"), console.progress_bar("Work", 9, 2) as advance:
        for _ in range(7):
            now += 10
            advance(1)
    assert caplog.messages == ["Work: 5 of 9.", "Work: 8 of 9."]


def test_the_version(cli):
    assert cli("--version").stdout == f"jaxgen {jaxgen.__version__}\n"


def test_importing_ablations_and_sweeps_leaves_the_callers_log_file_open(tmp_path):
    script = """
import logging, jaxgen
logging.basicConfig(filename="log", filemode="w", format="%(message)s")
jaxgen.ablate, jaxgen.sweep
logging.warning("still open")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text() == "still open\n"
