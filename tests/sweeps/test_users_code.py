"""Sweeps over the user's own models, losses and metrics."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import jaxgen
from jaxgen import InputError
from jaxgen.sweeps.local import Local
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.trials import expand, packs
from jaxgen.training.losses import RDrop
from tests.ablation.examples import read_csv
from tests.sweeps.mishaps import run_here

GRU = Path(__file__).parents[2] / "examples" / "gru.py"
LOSS = """
from jaxgen.training.losses import Loss

class Scaled(Loss):
    by: float = 1.0

    def __call__(self, batch):
        return self.by * batch.cross_entropy(), {}

def size(outputs, references, sources):
    return list(map(len, outputs))
"""
SETTINGS = {
    "data": {"pairs": "pairs.tsv", "valid_pairs": "pairs.tsv", "header": False},
    "vocabulary": {"source_kind": "word", "target_kind": "word"},
    "training": {"epochs": 1, "shapes": 1, "optimizer": "adamw", "loss": "mine.py:Scaled"},
    "model": {"kind": "gru.py:GRU", "size": 4},
    "validation": {"metric": "mine.py:size"},
}
PLAN = {"settings": SETTINGS, "grid": {"loss.by": [1, 2]}, "decoding": {"decoder": "greedy"}}


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "home").mkdir()
    shutil.copy(GRU, home)
    (home / "mine.py").write_text(LOSS)
    (home / "pairs.tsv").write_text("".join(f"word {n}\t{'ab'[n % 2]}\n" for n in range(8)))
    (home / "sweep.yaml").write_text(yaml.safe_dump(PLAN))
    return home


def trials(home, changes=None):
    return expand(Plan.read(home / "sweep.yaml", changes or {}), {})


def test_a_trial_is_known_by_the_users_files_wherever_they_lie(home):
    before = trials(home)
    moved = trials(home := home.rename(home.with_name("moved")))
    assert [each.key for each in moved] == [each.key for each in before]
    assert len(packs(moved, 16)) == 1
    for name in "gru.py", "mine.py":
        planned = trials(home)[0]
        assert not planned.was_edited()
        (home / name).write_text((home / name).read_text().replace("1", "2"))
        assert planned.was_edited()
        assert trials(home)[0].digest == planned.digest and trials(home)[0].key != planned.key


def test_an_edit_anywhere_in_a_models_package_makes_new_trials(home, monkeypatch):
    monkeypatch.syspath_prepend(home)
    (package := home / "swept_lab").mkdir()
    (package / "__init__.py").touch()
    (package / "models.py").write_text("from .layers import GRU")
    layers = Path(shutil.copy(GRU, package / "layers.py"))
    named = {"settings.model.kind": "swept_lab.models:GRU"}
    before = trials(home, named)[0]
    layers.write_text(layers.read_text().replace("1", "2"))
    assert before.was_edited() and trials(home, named)[0].key != before.key


def test_the_fields_of_a_loss_object_are_columns(home):
    losses = {"grid.loss.by": None, "grid.training.loss": [RDrop(weight=1), RDrop(weight=3)]}
    plan = Plan.read(home / "sweep.yaml", losses)
    del plan.grid["loss.by"]
    assert [each.values["loss.weight"] for each in expand(plan, {})] == [1, 3]


def test_a_misspelt_field_is_refused_before_any_training(home):
    with pytest.raises(InputError, match=r"Did you mean 'model\.size'"):
        jaxgen.sweep(home / "sweep.yaml", out=home / "out", settings={"grid.model.sise": 4})
    assert not (home / "out").exists()


@pytest.mark.contract
def test_after_an_edit_new_trials_train_beside_the_old_unless_those_are_kept(home, monkeypatch):
    monkeypatch.setattr(Local, "run", run_here)

    def sweep(**settings):
        result = jaxgen.sweep(home / "sweep.yaml", out=home / "out", settings=settings)
        assert not result.errors
        return result.trials.rows

    first = sweep()
    assert [row["loss.by"] for row in first] == [1, 2]
    assert "valid_accuracy" in first[0] and "valid_bleu" not in first[0]  # Targets are one word.
    (home / "mine.py").write_text(LOSS.replace("self.by", "-self.by"))
    kept = sweep(keep_trials=True, **{"scoring.metrics": "wer"})
    assert [row["run"] for row in kept] == [row["run"] for row in first]
    assert kept[0]["version"].endswith("before an edit")
    assert sweep()[0]["valid_loss"] > first[0]["valid_loss"]
    assert len(list(home.glob("out/trials/*"))) == 4
    (home / "mine.py").write_text(LOSS)
    assert sweep() == first


@pytest.mark.slow
def test_a_scripts_own_objects_reach_its_jobs(home):
    script = f"""{LOSS}
import jaxgen
from gru import GRU

plan = {PLAN}
plan["settings"] |= {{"model.kind": GRU, "training.loss": Scaled, "validation.metric": size}}
assert not jaxgen.sweep(plan | {{"scoring.metrics": size}}, out="out").errors
"""
    for text in script, f"# A comment is no edit to an object.\n{script}":
        (home / "script.py").write_text(text)
        subprocess.run([sys.executable, "script.py"], cwd=home, check=True)
        assert len(list(home.glob("out/trials/*"))) == 2
    assert [row["status"] for row in read_csv(home / "out" / "results.csv")] == ["finished"] * 2
