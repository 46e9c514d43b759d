"""A study far past its limit is refused before it is expanded, in 4 GB."""

import json
import resource
import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS")]

VALUES = list(range(1, 1001))
KEYS = "width", "min_length", "max_length", "word_reward"
RUN_KEYS = "model.hidden_size", "model.embedding_size", "training.epochs", "training.batch_tokens"


def in_4_gb_and_seconds():
    resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize(
    ("command", "contents", "message"),
    [
        ("ablate", dict.fromkeys(KEYS, VALUES), "over 1,000 settings"),
        ("sweep", {"grid": dict.fromkeys(RUN_KEYS, VALUES)}, "1,000,000,000,000 trials"),
        ("sweep", {"random": {"trials": 10**12, "seed": 0}}, "less than or equal to 10000"),
    ],
)
def test_a_trillion_settings_or_trials(command, contents, message, cli, tmp_path):
    (path := tmp_path / "huge.yaml").write_text(json.dumps(contents))
    first = ["no-run", "--source", "de", "--ref", "en", "--grid"] if command == "ablate" else []
    done = cli(command, *first, path, "--out", tmp_path / "out", preexec_fn=in_4_gb_and_seconds)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and message in line
    assert not (tmp_path / "out").exists()
