import socket

import pytest

from tests.ordinary_input.commands import DE, EN, SOURCE, TARGET


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Connections fail, and any attempt fails the test, even one that a library swallows."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("This test has no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket.socket, "connect_ex", refuse)
    yield
    assert not attempts


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, which holds the two clean files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXGEN_DATA", str(tmp_path))
    DE.parent.mkdir()
    DE.write_text(SOURCE, "utf-8")
    EN.write_text(TARGET, "utf-8")
    return tmp_path
