"""Results stored by released versions. Every later version must open them whole, and resume."""

import json
import shutil
from pathlib import Path

import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.ablation import reuse
from jaxgen.ablation.folder import AblationFolder
from jaxgen.generation.generator import Generator
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.local import Local
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.trials import expand
from tests.studies.examples import read_csv, write_lines
from tests.studies.mishaps import run_here
from tests.training.runs import contents

STORED = Path(__file__).parent / "stored" / "format-1"
RUN = Path(__file__).parents[1] / "runs" / "stored" / "format-1" / "run"


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(STORED, tmp_path / "home")


@pytest.fixture(scope="module")
def stored_generator():
    return jaxgen.load(RUN)


@pytest.fixture
def ablate(stored_generator, home, monkeypatch):
    monkeypatch.setattr("jaxgen.ablation.api.write_report", lambda *_: None)
    monkeypatch.setattr(reuse, "SAMPLE", 2)

    def ablate(**grid):
        files = home / "test.de", home / "test.en"
        grid = {"width": 2, "alpha": [1, -6]} | grid
        return jaxgen.ablate(stored_generator, *files, out=home / "ablation", grid=grid)

    return ablate


def assert_same_rows(table, stored):
    """Later versions may add columns."""

    def parsed(cell):
        try:
            return pytest.approx(float(cell), abs=1e-4)
        except ValueError:
            return cell

    for row, expected in zip(table.rows, read_csv(stored), strict=False):
        found = {key: "" if row[key] is None else row[key] for key in expected}
        assert found == {key: parsed(cell) for key, cell in expected.items()}


def test_a_stored_ablation_keeps_its_searches_and_their_times(ablate, home, monkeypatch):
    ablate(alpha=1)  # The second setting's search outlives its row.
    table = ablate().table
    assert len(table.rows) == 2
    assert_same_rows(table, STORED / "ablation" / "results.csv")
    assert contents(home / "ablation" / "outputs") == contents(STORED / "ablation" / "outputs")
    monkeypatch.delattr(Generator, "hypotheses")
    assert ablate().table.rows == table.rows


def test_a_stored_search_is_not_kept_if_any_one_source_has_changed(ablate, home):
    sources = (STORED / "test.de").read_text("utf-8").splitlines()
    for line in range(len(sources)):
        shutil.rmtree(home / "ablation")
        shutil.copytree(STORED / "ablation", home / "ablation")
        changed = [*sources[:line], "zwei Tür", *sources[line + 1 :]]
        write_lines(home / "test.de", changed)
        assert ablate(alpha=1).outputs["beam width=2 alpha=1"][line] == "two door"


def test_an_upgrade_keeps_a_search_and_an_edit_of_the_code_does_not(ablate, monkeypatch):
    def seconds():
        return ablate(alpha=0.5).table.rows[0]["seconds"]

    before = seconds()
    monkeypatch.setattr(reuse, "installation", lambda: "edited")
    edited = seconds()
    assert edited != before
    monkeypatch.setattr(reuse, "installation", lambda: "upgraded")
    monkeypatch.setattr(reuse, "__version__", "99.0")
    assert seconds() in (before, edited)


def test_a_search_that_this_version_does_otherwise_is_not_kept(ablate, home):
    for path in (home / "ablation" / ".searches").glob("*.json"):
        saved = json.loads(path.read_bytes())
        path.write_text(json.dumps(saved | {"score": [x - 0.01 for x in saved["score"]]}))
    stored = read_csv(STORED / "ablation" / "results.csv")[0]
    assert ablate(alpha=1).table.rows[0]["seconds"] != float(stored["seconds"])


def test_a_stored_sweep_has_its_finished_and_its_unfinished_trial(home):
    both = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", dry_run=True)
    assert [row["status"] for row in both.trials.rows] == ["finished", "unfinished"]
    first = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", settings={"seeds": 1})
    assert_same_rows(first.trials, STORED / "sweep" / "results.csv")
    assert contents(home / "sweep" / "trials") == contents(STORED / "sweep" / "trials")


@pytest.mark.slow
def test_a_stored_sweep_resumes(home, monkeypatch, caplog):
    monkeypatch.setattr(Local, "run", run_here)
    with caplog.at_level("INFO", "jaxgen"):
        result = jaxgen.sweep(home / "sweep.yaml", out=home / "sweep")
    assert [row["status"] for row in result.trials.rows] == ["finished"] * 2
    assert "resumes after step" in caplog.text
    assert_same_rows(result.trials, STORED / "sweep" / "results.csv")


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
    [("3\n", "format version 3.*Upgrade jaxgen"), ("\0", "is damaged. Delete it")],
)
def test_a_later_format_is_refused_untouched(version, message, ablate, home):
    assert AblationFolder.format_version == SweepFolder.format_version == 2
    for state in "ablation/.searches", "sweep/.sweep":
        (home / state / "format_version").write_text(version)
    before = contents(home)
    with pytest.raises(InputError, match=message):
        ablate()
    with pytest.raises(InputError, match=message):
        jaxgen.sweep(home / "sweep.yaml", out=home / "sweep", dry_run=True)
    assert contents(home) == before
