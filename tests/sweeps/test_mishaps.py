"""Ablations and sweeps that are killed, interrupted or run out of disk end as unbroken ones."""

import random
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from tests.ablation.examples import REFERENCES, SOURCES, read_csv, write_lines
from tests.sweeps.mishaps import FULL, attempt
from tests.training.runs import assert_same_run
from tests.training.spread import SHORT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="forks")]

KILLS = 20


class Study(NamedTuple):
    arguments: list
    unbroken: Path
    writes: list[str]


@pytest.fixture(scope="module", params=["ablate", "sweep"])
def study(request, toy_corpus, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    if request.param == "ablate":
        arguments = ["ablate", request.getfixturevalue("tiny_run"), "--metric", "chrf"]
        for flag, lines in ("source", SOURCES), ("ref", REFERENCES):
            arguments += [f"--{flag}", write_lines(home / flag, lines)]
            arguments += [f"--valid-{flag}", write_lines(home / f"valid-{flag}", lines[:20])]
        arguments += ["-s", "width=3", "-s", "alpha=1,-6", "-s", "min_length=0,2,4,6"]
    else:
        plan = {"settings": toy_corpus.settings | SHORT, "seeds": [1, 2, 3, 4], "pack": 2}
        (home / "plan.yaml").write_text(yaml.safe_dump(plan | {"decoding": {"decoder": "greedy"}}))
        arguments = ["sweep", home / "plan.yaml"]
    done = attempt(arguments, home / "unbroken", home)
    assert done.status == 0, done.stderr
    return Study(arguments, home / "unbroken", done.writes)


def finished(out):
    """The files that each stand for a finished setting or trial, and when they were written."""
    files = *out.glob(".searches/search-*/*"), *out.glob("trials/*/scores.json")
    return {path.relative_to(out): path.stat().st_mtime_ns for path in files}


def untimed(table):
    return [row | {"seconds": ""} for row in read_csv(table)]


def assert_resumes(study, out, notes):
    before = finished(out)
    done = attempt(study.arguments, out, notes)
    assert done.status == 0, done.stderr
    assert before.items() <= finished(out).items()
    assert (out / "report.html").read_text().endswith("</html>")
    for table in study.unbroken.glob("*.csv"):
        assert untimed(out / table.name) == untimed(table)
    for text in *study.unbroken.glob("outputs/*.txt"), *study.unbroken.glob("trials/*/*.txt"):
        assert (out / text.relative_to(study.unbroken)).read_text() == text.read_text()
    for run in study.unbroken.glob("trials/*"):
        assert_same_run(out / "trials" / run.name, run)


def test_twenty_kills_lose_and_repeat_nothing_that_was_finished(study, tmp_path):
    out, count, draw = tmp_path / "out", len(study.writes), random.Random(9)
    assert count >= KILLS
    seen = [{}]
    # One moment from each twentieth of the life, and then its very last.
    edges = [part * count // KILLS for part in range(KILLS + 1)]
    for moment in *map(draw.randrange, edges, edges[1:]), count - 1:
        done = attempt(study.arguments, out, tmp_path, signal.SIGKILL, study.writes[moment:])
        assert done.status == -signal.SIGKILL, done.stderr
        seen.append(finished(out))
        assert seen[-2].items() <= seen[-1].items()
    counts, total = list(map(len, seen[1:])), len(finished(study.unbroken))
    assert counts[0] == 0 and counts[-1] == total and len(set(counts)) > 2
    assert_resumes(study, out, tmp_path)


def test_ctrl_c_sigterm_a_full_disk_and_a_move_in_turn(study, tmp_path):
    out, count = tmp_path / "out", len(study.writes)
    mishaps = [(signal.SIGINT, 130), (signal.SIGTERM, 143), (FULL, 1)]
    for part, (mishap, status) in enumerate(mishaps, 1):
        done = attempt(study.arguments, out, tmp_path, mishap, study.writes[part * count // 4 :])
        assert (done.status, "Traceback" in done.stderr) == (status, False), done.stderr
        assert "same command to resume" in done.stderr.splitlines()[-1]
    assert "the disk is full" in done.stderr.splitlines()[-2]
    assert finished(out)
    assert_resumes(study, out.rename(tmp_path / "moved"), tmp_path)


def test_a_disk_that_is_really_full(study, cli, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    size = sum(path.stat().st_size for path in study.unbroken.rglob("*")) // 3
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk]).returncode:
        pytest.skip("may not mount a tmpfs")
    try:
        done = cli(*study.arguments, "--out", disk / "out")
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        assert "the disk is full" in done.stdout + done.stderr
        subprocess.run(["mount", "-o", "remount,size=100m", disk], check=True)
        assert_resumes(study, disk / "out", tmp_path)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
