"""One run, stopped again and again from its first moment to its last, ends as an unbroken one."""

import functools
import itertools
import random
import signal
import subprocess
import sys

import pytest

from jaxgen.runs import checkpoint_format
from jaxgen.runs.checkpoints import Checkpoints
from jaxgen.runs.folder import RunFolder
from tests.toy_corpus import as_flags
from tests.training import strikes
from tests.training.runs import assert_same_run
from tests.training.spread import forget_last_checkpoint
from tests.training.strikes import Stage

pytestmark = pytest.mark.slow

VOCABULARY = "jaxgen.training.preparation._learn"
TOKENS = "jaxgen.data.tokens.TokenCache.write"
CREATE = "jaxgen.runs.folder.RunFolder.create"
STEP = "jaxgen.training.step.Step.__call__"
LOG = "jaxgen.runs.folder.RunFolder.append_history"
VALIDATE = "jaxgen.training.validation.Validator.__call__"
SAVE = "jaxgen.runs.checkpoints.Checkpoints.save"  # At a validation, of the best weights.
SAVE_LATEST = "jaxgen.training.recorder.Recorder.save"

# The run has 252 steps. It saves after every 10, and validates after 84, 168 and 252.
LIFE = [
    Stage("jaxgen.data.spool.Spool.__init__"),
    Stage(VOCABULARY),
    Stage(TOKENS),
    Stage(CREATE),
    Stage(STEP),
    Stage(SAVE_LATEST, 10),
    Stage(SAVE_LATEST, 30),
    Stage(LOG, 50),
    Stage(VALIDATE, 84),
    Stage(SAVE, 84),
    Stage(SAVE_LATEST, 84),
    Stage(STEP, 110),
    Stage(SAVE_LATEST, 130),
    Stage(SAVE, 168),
    Stage(SAVE_LATEST, 168),
    Stage(SAVE_LATEST, 210),
    Stage(VALIDATE, 252),
    Stage(SAVE, 252),
    Stage(SAVE_LATEST, 252),
    Stage("jaxgen.runs.folder.RunFolder.drop_token_cache"),
]


@pytest.fixture(scope="module")
def command(toy_corpus):
    flags = as_flags(toy_corpus.settings | {"training.checkpoint_seconds": 0})
    return lambda run: ["train", "--out", run, *flags]


@pytest.fixture(scope="module")
def seconds(command, tiny_run, tmp_path_factory):
    """How long each stage takes on this machine."""
    scratch = tmp_path_factory.mktemp("rehearsal")
    ending = strikes.run(command(scratch / "run"), scratch, LIFE)
    assert ending.code == 0, ending.stderr
    return ending.seconds


def newest_checkpoints(run):
    """The steps of the best and the latest. Reading raises if a kept checkpoint is not whole."""
    newest = []
    for which, items in (("best", ["weights"]), ("latest", ["weights", "optimizer"])):
        checkpoints = Checkpoints(RunFolder(run), which)
        for step in checkpoints.steps()[:2]:
            checkpoint_format.read(checkpoints.path / str(step), items)
        newest.append(max(checkpoints.steps(), default=0))
    return newest


def assert_nothing_lost(run, stage, before):
    best, latest = newest_checkpoints(run)
    assert best >= before[0]
    assert latest >= max(before[1], stage.step - 10)
    return best, latest


@pytest.mark.parametrize(
    "signals", [[signal.SIGKILL], [signal.SIGTERM, signal.SIGINT]], ids=["kill", "term-and-ctrl-c"]
)
def test_signals_at_twenty_moments(signals, command, seconds, tiny_run, tmp_path):
    run, chance, saved = tmp_path / "run", random.Random(signals[0]), (0, 0)
    for stage, number in zip(LIFE, itertools.cycle(signals)):
        strike = functools.partial(strikes.send, number)
        delay = chance.uniform(0, seconds[stage])
        ending = strikes.run(command(run), tmp_path, [stage], strike, delay)
        if number == signal.SIGKILL:
            assert ending.code == -number, (stage, ending.stderr)
        else:
            assert ending.code == 128 + number, (stage, ending.stderr)
            assert ending.stderr.endswith("Stopped. Run the same command to resume.\n")
        assert "Traceback" not in ending.stderr
        assert "damaged" not in ending.stderr
        saved = assert_nothing_lost(run, stage, saved)
        if stage.step == saved[1] == 252:  # A stop that can be caught completes the last save.
            forget_last_checkpoint(run)
            saved = newest_checkpoints(run)
    assert strikes.run(command(run), tmp_path, []).code == 0
    assert_same_run(run, tiny_run)
    assert not RunFolder(run).token_cache.exists()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs: run pytest under `unshare --map-root-user --mount`")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_really_fills(small_disk, command, seconds, tiny_run, tmp_path):
    run, saved = small_disk / "run", (0, 0)
    # Each with how far into the stage the disk fills.
    moments = {
        Stage(VOCABULARY): 0,
        Stage(TOKENS): 0,
        Stage(CREATE): 0,
        Stage(SAVE_LATEST, 30): 0,
        Stage(SAVE, 84): 0.3,
        Stage(SAVE_LATEST, 130): 0.6,
        Stage(SAVE_LATEST, 252): 0,
    }
    for stage, share in moments.items():
        strike = functools.partial(strikes.fill, small_disk)
        ending = strikes.run(command(run), tmp_path, [stage], strike, share * seconds[stage])
        notes, _, error = ending.stderr.partition("Error: Could not")
        assert ending.code == 1, ending.stderr
        assert "Error" not in notes, notes
        assert len(error.splitlines()) == 2, error
        assert "the disk is full" in error
        saved = assert_nothing_lost(run, stage, saved)
        (small_disk / "ballast").unlink()
    assert strikes.run(command(run), tmp_path, []).code == 0
    assert_same_run(run, tiny_run)


def test_of_two_writers_that_start_together_one_trains(command, tiny_run, tmp_path):
    arguments = [sys.executable, "-m", "jaxgen", *command(tmp_path / "run")]
    writers = [subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    notes = [writer.communicate(timeout=200)[1] for writer in writers]
    codes = [writer.returncode for writer in writers]
    assert sorted(codes) == [0, 1], notes
    *_, refusal = notes[codes.index(1)].splitlines()  # Notes on the corpus come first.
    assert "Another process is writing" in refusal
    assert_same_run(tmp_path / "run", tiny_run)
