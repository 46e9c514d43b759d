import dataclasses
import inspect
import json
import subprocess
import sys

import pytest

from jaxgen import metrics
from jaxgen.cli.evaluate import evaluate
from jaxgen.metrics.evaluation import evaluate_files

OUTPUT = "airport security Israeli officials are responsible\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "out").write_text(OUTPUT)
    (tmp_path / "ref").write_text("Israeli officials are responsible for airport security\n")
    return tmp_path / "out", tmp_path / "ref"


def test_json_equals_python_for_every_metric_and_jax_is_not_imported(files):
    output, reference = files
    names = [name for name in metrics.NAMES if name != "bertscore"]
    command = [sys.executable, "-X", "importtime", "-m", "jaxgen", "evaluate", output, output]
    command += ["--ref", reference, "--json", *(f"--metric={name}" for name in names)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    first, second = json.loads(done.stdout)
    assert [first, second] == evaluate_files([output, output], [reference], names)
    assert all({"score", "low", "high", "signature"} <= set(first[name]) for name in names)
    assert [second[name]["p_value"] for name in names] == [1] * len(names)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sacrebleu" in imported and "jax" not in imported


def test_the_table_shows_the_classroom_precisions(cli, files):
    done = cli(
        "evaluate", "-", "--ref", files[1], "--metric", "classroom-bleu", stdin=OUTPUT.encode()
    )
    assert "51.80" in done.stdout and "6/6 4/5 2/4 1/3" in done.stdout
    assert done.stderr == ""


def test_different_lengths_give_one_line_with_both_counts(cli, files):
    done = cli("evaluate", "-", "--ref", files[1], stdin=b"a\nb\n")
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert "has 2 lines" in line and "has 1." in line


def test_every_metric_option_is_a_flag_with_the_same_default():
    flags = inspect.signature(evaluate).parameters
    for field in dataclasses.fields(metrics.Options):
        assert flags[field.name].default == field.default
