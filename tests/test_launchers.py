"""The shell launchers, with stand-ins for ssh, gcloud, uv and Python."""

import os
import subprocess
from pathlib import Path

import pytest

from jaxgen import distributed

LAUNCH = Path(__file__).parents[1] / "launch"


def run(script, *arguments, home, **programs):
    for name, body in programs.items():
        (home / name).write_text(f"#!/bin/bash\n{body}\n")
        (home / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{home}:{os.environ['PATH']}", "PYTHON": ""}
    command = ["bash", LAUNCH / script, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_each_host_gets_its_number_and_the_same_arguments(tmp_path):
    programs = {"ssh": 'bash -c "$3"', "python": 'IFS="|"; echo "$*"'}
    done = run("hosts.sh", "a,b", "train", "--out", "my $run", home=tmp_path, **programs)
    assert done.returncode == 0
    assert sorted(done.stdout.splitlines()) == [
        f"-m|jaxgen.distributed|--coordinator|a:8476|--hosts|2|--host|{i}|train|--out|my $run"
        for i in (0, 1)
    ]


def test_a_tpu_worker_gets_its_python_from_uv_and_prints_only_results(tmp_path):
    # One worker, whose home folder is `tmp_path`. Each install leaves the next stand-in.
    gcloud = f"""cd {tmp_path}
        if [ "$4" = scp ]; then cp "$5" "${{6#*:}}"; else bash -c "${{@: -1}}"; fi"""
    programs = {
        "gcloud": gcloud,
        "git": "tar -czf - -T /dev/null",
        "python3": 'echo installing; install -D uv "${@: -2:1}/bin/uv"',
        "uv": 'echo "uv $*" >&2; install -D python jaxgen-venv/bin/python',
        "python": 'IFS="|"; echo "$*"',
    }
    done = run("tpu.sh", "pod", "zone", "train", "--out", "my $run", home=tmp_path, **programs)
    assert done.stdout == "-m|jaxgen.distributed|train|--out|my $run\n", done.stderr
    assert "--python 3.12 jaxgen-venv" in done.stderr
    assert "./jaxgen-source[tpu]" in done.stderr


@pytest.mark.parametrize(
    ("name", "address", "listens_on"),
    [
        ("node1", "127.0.1.1", None),
        ("node1", "192.0.2.1", "node1:1"),
        ("localhost", "127.0.0.1", "localhost:1"),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1:1"),
        ("[::1]", "::1", "[::1]:1"),
    ],
)
def test_the_coordinator_listens_everywhere_only_if_its_name_misleads(
    name, address, listens_on, monkeypatch
):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 0))])
    assert distributed._cluster(f"{name}:1", 2, 0)["coordinator_bind_address"] == listens_on


def test_a_failure_on_any_host_is_the_launchers(tmp_path):
    assert run("hosts.sh", "a,b", "train", home=tmp_path, ssh='[ "$2" = a ]').returncode == 1
