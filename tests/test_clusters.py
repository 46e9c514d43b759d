"""The launchers and `ablate`, on a real Slurm and over real ssh, with no shared disk."""

import shutil
import sys
from pathlib import Path

import pytest

import jaxgen
from tests.ablation.examples import REFERENCES, SOURCES, read_csv, write_lines
from tests.machines import two_machines, wait_for
from tests.toy_corpus import as_flags
from tests.training.runs import contents
from tests.training.spread import SHORT, assert_close_run, forget_last_checkpoint

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
HOSTS = "bash", ROOT / "launch" / "hosts.sh"
GRID = {"decoder": ["beam", f"{ROOT}/examples/mirostat.py:Mirostat"], "width": 3, "alpha": [1, -6]}


@pytest.fixture
def over_ssh():
    with two_machines("ssh", "sshd", "ssh-keygen") as machines:
        machines.start_ssh()
        yield machines


@pytest.fixture
def on_slurm():
    with two_machines("munged", "slurmctld", "slurmd", "sbatch") as machines:
        machines.start_slurm()
        yield machines


@pytest.fixture(scope="module")
def train(toy_corpus):
    return "train", "--out", "run", *as_flags(toy_corpus.settings | SHORT)


@pytest.fixture(scope="module")
def alone(toy_corpus, tmp_path_factory):
    return jaxgen.train(out=tmp_path_factory.mktemp("alone"), settings=toy_corpus.settings | SHORT)


@pytest.fixture(scope="module")
def ablation(alone, tmp_path_factory):
    """The command, less its `--out`, and the folder that one process writes."""
    home = tmp_path_factory.mktemp("ablation")
    source, ref = write_lines(home / "source", SOURCES), write_lines(home / "ref", REFERENCES)
    jaxgen.ablate(alone, source, ref, out=home / "out", grid=GRID)
    grid = "--decoder", ",".join(GRID["decoder"]), "-s", "width=3", "-s", "alpha=1,-6"
    return ("ablate", alone, "--source", source, "--ref", ref, *grid), home / "out"


def assert_same_ablation(found, expected):
    assert len(contents(expected / "outputs")) == 3
    assert contents(found / "outputs") == contents(expected / "outputs")
    scores = ([row["chrf"] for row in read_csv(out / "results.csv")] for out in (found, expected))
    assert next(scores) == next(scores)


def assert_both_hold(machines, expected):
    first, second = (disk / "run" for disk in machines.disks.values())
    assert_close_run(first, expected)
    assert contents(first) == contents(second)


def test_training_resumes_from_whichever_host_is_furthest_on(over_ssh, train, alone):
    """The leader's copy looks newer, but is damaged. Its name resolves to loopback."""
    first, second = (shutil.copytree(alone, disk / "run") for disk in over_ssh.disks.values())
    forget_last_checkpoint(second)
    for path in first.glob("checkpoints/latest/*/weights/manifest.ocdbt"):
        path.write_bytes(b"")
    (second / "notes.txt").write_text("mine")
    done = over_ssh.run("a", *HOSTS, "head,b", *train)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "resumes after step 21" in done.stderr
    (second / "notes.txt").unlink()
    assert_both_hold(over_ssh, alone)


def test_another_run_on_one_host_is_refused_and_kept(over_ssh, train, alone, tiny_run):
    for run, disk in zip((alone, tiny_run), over_ssh.disks.values(), strict=True):
        shutil.copytree(run, disk / "run")
    before = contents(over_ssh.disks["b"])
    done = over_ssh.run("a", *HOSTS, "a,b", *train)
    assert done.returncode == 1
    assert "do not all hold the same run" in done.stderr
    assert contents(over_ssh.disks["b"]) == before


def test_over_ssh_the_output_is_the_results_alone(over_ssh, alone, tmp_path):
    source = write_lines(tmp_path / "source", SOURCES)
    done = over_ssh.run("b", *HOSTS, "root@a,b", "generate", alone, "-i", source, "-s", "width=3")
    expected = jaxgen.load(alone).generate(SOURCES, width=3)
    assert done.stdout == "".join(f"{line}\n" for line in expected), done.stderr


def test_killing_the_launcher_stops_every_host(over_ssh, tmp_path):
    (waits := tmp_path / "waits").write_text(
        "#!/bin/sh\necho $$ >draft; mv draft pid; exec sleep 300"
    )
    waits.chmod(0o755)
    launcher = over_ssh.start(*over_ssh.inside("a"), f"PYTHON={waits}", *HOSTS, "a,b", "train")
    files = [disk / "pid" for disk in over_ssh.disks.values()]
    wait_for(lambda: all(map(Path.exists, files)), 60)
    processes = [Path("/proc", file.read_text().strip()) for file in files]
    assert all(map(Path.exists, processes))
    launcher.kill()
    wait_for(lambda: not any(map(Path.exists, processes)), 30)


def test_an_ablation_over_ssh_is_on_both_disks_and_resumes_from_either(over_ssh, ablation):
    command, expected = ablation
    for decoded_before in (False, True):
        done = over_ssh.run("a", *HOSTS, "a,b", *command, "--out", "out")
        assert done.returncode == 0, done.stderr
        assert ("3 of 3 settings were already" in done.stderr) == decoded_before
        for disk in over_ssh.disks.values():
            assert_same_ablation(disk / "out", expected)
        shutil.rmtree(over_ssh.disks["a"] / "out")


def test_sbatch_trains_on_two_nodes_with_two_tasks_each(on_slurm, train, alone):
    options = "--wait", "--gres=none", "--ntasks-per-node=2", "--output=log"
    done = on_slurm.run("a", "sbatch", *options, ROOT / "launch" / "slurm.sbatch", *train)
    log = (on_slurm.disks["a"] / "log").read_text()
    assert done.returncode == 0, log
    assert "on 4 cpu devices" in log
    assert_both_hold(on_slurm, alone)


def test_an_ablation_as_a_slurm_array(on_slurm, ablation, tmp_path):
    def ablate(*flags):
        command = *ablation[0], "--out", tmp_path, "--executor", "slurm", *flags
        return on_slurm.run("a", sys.executable, "-m", "jaxgen", *command)

    failed = ablate("--slurm", "setup=exit 1")
    assert "2 of 2 jobs ended without their outputs" in failed.stderr
    done = ablate("--slurm", "time=10")
    assert "Submitted 2 jobs" in done.stderr
    assert "3 of 3 settings were already" in done.stderr
    assert_same_ablation(tmp_path, ablation[1])
    assert "Submitted" not in ablate().stderr
