"""The smoke sweep with real processes: killed, and requeued by a real Slurm."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.ablation.examples import read_csv
from tests.machines import two_machines, wait_for
from tests.training.runs import assert_same_run

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

SMOKE = Path(__file__).parents[2] / "launch" / "sweeps" / "smoke.yaml"


@contextmanager
def launcher(out, *flags, prefix=()):
    """Two jobs of two trials, one after the other."""
    command = [*prefix, sys.executable, "-m", "jaxgen", "sweep", SMOKE, "--out", out]
    command += ["-s", "pack=2", "-s", "workers=1", "-s", "slurm.parallel=1", *flags]
    with (out.parent / f"{out.name}.log").open("a") as log:
        process = subprocess.Popen(command, cwd=out.parent, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()


def results(out):
    return read_csv(out / "results.csv")


def log_of(out):
    return (out.parent / f"{out.name}.log").read_text()


def worker_logs(out):
    return "".join(path.read_text() for path in (out / "logs").glob("*.out"))


def has_checkpoint(out, seed):
    return any(p.name.isdecimal() for p in out.glob(f"trials/*seed={seed}-*/checkpoints/latest/*"))


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def assert_same_sweep(out, unbroken):
    for row, expected in zip(results(out), results(unbroken), strict=True):
        assert row | {"seconds": 0} == expected | {"seconds": 0}
        assert row["status"] == "finished"
        assert_same_run(out / row["run"], unbroken / row["run"])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke") / "unbroken"
    with launcher(out) as process:
        assert process.wait() == 0, log_of(out)
    assert max(float(row["valid_bleu"]) for row in results(out)) > 90
    return out


def test_killing_a_worker_and_then_the_launcher_loses_nothing(unbroken, tmp_path):
    out = tmp_path / "killed"
    with launcher(out) as process:
        wait_for(lambda: has_checkpoint(out, seed=1))
        os.kill(*children(process.pid), signal.SIGKILL)
        wait_for(lambda: has_checkpoint(out, seed=2))
        process.kill()
    assert log_of(out).count("seed=1: failed") == 2

    with launcher(out) as process:
        assert process.wait() == 0, log_of(out)
    # The second worker went on without its launcher, so only the first pack was left to run.
    assert "Running 2 trials in 1 pack" in log_of(out)
    assert "resumes after step" in worker_logs(out)
    assert_same_sweep(out, unbroken)


@pytest.mark.parametrize(("stop", "sigint"), [("SIGINT", "default"), ("SIGTERM", "ignore")])
def test_a_second_launcher_is_refused_and_the_first_stops_with_its_worker(
    stop, sigint, cli, tmp_path
):
    """A command that a script starts in the background ignores SIGINT."""
    out = tmp_path / "stopped"
    with launcher(out, prefix=["env", f"--{sigint}-signal=INT"]) as process:
        wait_for(lambda: any(out.glob(".sweep/*+*.lock")))
        [worker] = children(process.pid)
        os.kill(worker, signal.SIGSTOP)
        (refusal,) = cli("sweep", SMOKE, "--out", out).stderr.splitlines()
        process.send_signal(signal.Signals[stop])
        assert process.wait() == 128 + signal.Signals[stop]
    assert "Another sweep is running" in refusal
    assert not Path(f"/proc/{worker}").exists()
    assert "Traceback" not in log_of(out)


def test_a_requeue_by_slurm_and_a_killed_launcher_end_as_an_unbroken_sweep(unbroken, tmp_path):
    out = tmp_path / "slurm"
    with two_machines("munged", "slurmctld", "slurmd", "sbatch") as machines:
        machines.start_slurm()
        on_slurm = {"prefix": (inside := machines.inside("a"))}
        with launcher(out, "--executor", "slurm", "-s", "slurm.partition=x", **on_slurm) as process:
            assert process.wait() == 1
        assert "invalid partition" in log_of(out).lower()

        with launcher(out, "--executor", "slurm", **on_slurm) as process:
            wait_for(lambda: has_checkpoint(out, seed=1) or process.poll())
            [job] = re.findall(r"(\d+_0)_0_log", " ".join(map(str, (out / "logs").iterdir())))
            subprocess.run([*inside, "scancel", "--signal=USR2", job], check=True)
            wait_for(lambda: has_checkpoint(out, seed=2) or process.poll())
            process.kill()
        with launcher(out, "--executor", "slurm", **on_slurm) as process:
            assert process.wait(400) == 0, log_of(out)
    assert log_of(out).count("Submitted 2 jobs") == log_of(out).count("Submitted") == 1
    assert "earlier jobs" in log_of(out)
    assert "Caught signal SIGUSR2" in worker_logs(out)
    assert "resumes after step" in worker_logs(out)
    assert_same_sweep(out, unbroken)
