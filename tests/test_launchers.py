"""The shell launchers, with stand-ins for ssh, gcloud, uv and Python."""

import os
import subprocess
from pathlib import Path

import pytest

from jaxgen import InputError, distributed

LAUNCH = Path(__file__).parents[1] / "launch"


def run(script, *arguments, home, **programs):
    for name, body in programs.items():
        (home / name).write_text(f"#!/bin/bash\n{body}\n")
        (home / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{home}:{os.environ['PATH']}", "PYTHON": ""}
    command = ["bash", LAUNCH / script, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("own_address", "name"), [("192.0.2.1", "a"), ("127.0.1.1", "192.0.2.1")])
def test_each_host_gets_its_number_and_the_same_arguments(own_address, name, tmp_path):
    programs = {
        "ssh": 'ON=$2 bash -c "$3"',
        "getent": f"[ $ON = a ] && echo {own_address} STREAM a || echo 192.0.2.1 STREAM a",
        "python": 'IFS="|"; echo "$*"',
    }
    done = run("hosts.sh", "a,b", "train", "--out", "my $run", home=tmp_path, **programs)
    assert done.returncode == 0
    assert sorted(done.stdout.splitlines()) == [
        f"-m|jaxgen.distributed|--coordinator|{name}:8476|--hosts|2|--host|{i}|train|--out|my $run"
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
    assert "--python 3.14 jaxgen-venv" in done.stderr
    assert "./jaxgen-source[tpu]" in done.stderr


def resolve_every_name(to, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: [(0, 0, 0, "", (to, 0))])


@pytest.mark.parametrize(
    ("name", "address", "warns"),
    [
        ("node1", "127.0.1.1", True),
        ("node1", "192.0.2.1", False),
        ("localhost", "127.0.0.1", False),
        ("127.0.0.1", "127.0.0.1", False),
        ("[::1]", "::1", False),
    ],
)
def test_the_coordinator_listens_on_its_own_address(name, address, warns, monkeypatch, caplog):
    resolve_every_name(address, monkeypatch)
    assert distributed._cluster(f"{name}:1", 2, 0, None)["coordinator_bind_address"] == f"{name}:1"
    assert ("no other machine can join" in caplog.text) == warns


def test_so_does_one_that_slurm_names_unless_told_otherwise(monkeypatch):
    resolve_every_name("192.0.2.1", monkeypatch)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    with pytest.raises(InputError, match="Found no cluster"):
        distributed._cluster(None, None, None, "slurm")
    job = {"JOB_ID": 7, "STEP_NODELIST": "node[3-4]", "NTASKS": 2, "PROCID": 0, "LOCALID": 0}
    for key, value in job.items():
        monkeypatch.setenv(f"SLURM_{key}", str(value))
    monkeypatch.setenv("JAX_COORDINATOR_PORT", "1")
    assert distributed._cluster(None, None, None, "slurm") == {
        "coordinator_address": "node3:1",
        "coordinator_bind_address": "node3:1",
        "num_processes": 2,
        "process_id": 0,
        "cluster_detection_method": "slurm",  # JAX still gives each task its own GPU.
    }
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "[::1]:1")
    assert distributed._cluster(None, None, None, "slurm")["coordinator_bind_address"] == "[::1]:1"


def test_a_failure_on_any_host_is_the_launchers(tmp_path):
    assert run("hosts.sh", "a,b", "train", home=tmp_path, ssh='[ "$2" = a ]').returncode == 1
