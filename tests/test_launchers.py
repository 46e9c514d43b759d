"""The shell launchers, with programs that only print their arguments in place of ssh and Python."""

import os
import subprocess
from pathlib import Path

LAUNCH = Path(__file__).parents[1] / "launch"


def run(script, *arguments, home, **programs):
    for name, body in programs.items():
        (home / name).write_text(f"#!/bin/bash\n{body}\n")
        (home / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{home}:{os.environ['PATH']}", "PYTHON": "python"}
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


def test_a_failure_on_any_host_is_the_launchers(tmp_path):
    assert run("hosts.sh", "a,b", "train", home=tmp_path, ssh='[ "$2" = a ]').returncode == 1
