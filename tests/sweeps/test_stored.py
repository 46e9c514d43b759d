"""Results stored by released versions. Every later version must open them whole, and resume."""

import json
import shutil
from pathlib import Path

import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.local import Local
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.trials import expand
from tests.ablation.examples import assert_same_rows
from tests.sweeps.mishaps import run_here
from tests.training.runs import contents

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(STORED, tmp_path / "home")


def test_a_stored_sweep_has_its_finished_and_its_unfinished_trial(home):
    both = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", dry_run=True)
    assert [row["status"] for row in both.trials.rows] == ["finished", "unfinished"]
    first = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", settings={"seeds": 1})
    assert_same_rows(first.trials, STORED / "sweep" / "results.csv")
    assert contents(home / "sweep" / "trials") == contents(STORED / "sweep" / "trials")


@pytest.mark.parametrize(("stored", "version"), [("format-2", "0.2.0"), ("format-3", "0.3.0")])
def test_a_later_release_keeps_the_trials_and_names_their_version(
    stored, version, tmp_path, monkeypatch
):
    monkeypatch.setattr("jaxgen.sweeps.folder.__version__", "9.9.0")
    monkeypatch.setattr("jaxgen.sweeps.report.write_report", lambda *_: None)
    original = STORED.with_name(stored)
    home = shutil.copytree(original, tmp_path / "home")
    result = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep")
    assert_same_rows(result.trials, original / "sweep" / "results.csv")
    assert_same_rows(result.summary, original / "sweep" / "summary.csv")
    assert {row["version"] for row in (*result.trials.rows, *result.summary.rows)} == {version}
    assert contents(home / "sweep" / "trials") == contents(original / "sweep" / "trials")

    monkeypatch.setattr("jaxgen.sweeps.trials.PACKAGE_CODE", "edits")
    edited = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", dry_run=True)
    assert [row["status"] for row in edited.trials.rows] == ["new"]


@pytest.mark.slow
def test_a_stored_sweep_resumes(home, monkeypatch, caplog):
    monkeypatch.setattr(Local, "run", run_here)
    with caplog.at_level("INFO", "jaxgen"):
        result = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep")
    assert [row["status"] for row in result.trials.rows] == ["finished"] * 2
    assert "resumes after step" in caplog.text


def test_the_trials_of_a_preset_keep_their_names_however_the_preset_changes(home):
    expected = json.loads((STORED / "preset-trials.json").read_bytes())

    def names():
        presets = SweepFolder(home / "sweep", "").presets()
        return {base: expand(Plan.read({"base": base}, {}), presets)[0].name for base in expected}

    assert names() == expected
    with SweepFolder(home / "sweep", "").claimed():
        assert names() == expected


@pytest.mark.parametrize(
    ("version", "message"),
    [("4\n", "format version 4.*Upgrade jaxgen"), ("\0", "is damaged. Delete it")],
)
def test_a_later_format_is_refused_untouched(version, message, home):
    (home / "sweep" / ".sweep" / "format_version").write_text(version)
    before = contents(home)
    with pytest.raises(InputError, match=message):
        jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", dry_run=True)
    assert contents(home) == before
