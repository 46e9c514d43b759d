"""The metrics in examples/."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from jaxgen import metrics
from jaxgen.cli.main import app
from jaxgen.generation.mbr_utilities import TextUtility

EXAMPLES = Path(__file__).parents[2] / "examples"
NUMBERS = f"{EXAMPLES}/source_metric.py:numbers_kept"


def test_the_source_metric_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("test.tsv").write_text("de\ten\n1.000 Hunde, 2 Katzen\tx\nEin Hund\ty\nUm 5\tz\n")
    Path("out").write_text("1,000 dogs\nA dog\nAt 6\n")
    Path("short").write_text("Ein Hund\n")
    command = ["evaluate", "out", "--ref", "test.tsv", "--ref-column", "en", "--json"]
    command += ["--metric", NUMBERS, "--metric", f"{NUMBERS}(beta=2)"]

    def run(*more):
        return CliRunner().invoke(app, [*command, *more])

    (found,) = json.loads(run("--source", "test.tsv", "--source-column", "de").stdout)
    assert found["numbers_kept"]["score"] == pytest.approx((200 / 3 + 100 + 0) / 3)
    assert found["numbers_kept(beta=2)"]["score"] == pytest.approx((500 / 9 + 100 + 0) / 3)
    assert "numbers_kept reads the sources. Give them with --source" in str(run().exception)
    assert "short" in str(run("--source", "short").exception)


def test_comet_against_a_mock_of_its_package(monkeypatch):
    loaded = []

    def predict(samples, batch_size, gpus, progress_bar):
        scores = [100 * len(s["src"]) + 10 * len(s["mt"]) + len(s["ref"]) for s in samples]
        return SimpleNamespace(scores=scores)

    def load_from_checkpoint(path):
        loaded.append(path)
        return SimpleNamespace(predict=predict)

    mock = SimpleNamespace(
        download_model="{}.ckpt".format, load_from_checkpoint=load_from_checkpoint
    )
    monkeypatch.setitem(sys.modules, "comet", mock)
    name = f"{EXAMPLES}/comet_metric.py:comet"
    score = metrics.corpus_score(name, ["a", "bb"], [["c", "ccc"], ["dddd"]], ["sss", "s"])
    assert score == (312 + 124) / 2
    assert TextUtility(name).expected(["a", "bbbb", "a"], "ss").tolist() == [212, 242, 212]
    assert loaded == ["Unbabel/wmt22-comet-da.ckpt"]
