import logging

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
