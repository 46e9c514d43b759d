"""Several models in one grid, and the summary over their seeds."""

import dataclasses
import json
import shutil
import statistics
import weakref
from pathlib import Path

import jax
import pytest
import sacrebleu
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.ablation.runs import find_candidates
from jaxgen.cli.main import app
from jaxgen.generation import loading
from jaxgen.metrics.significance import holm
from jaxgen.runs.checkpoints import Checkpoints, read_checkpoint
from jaxgen.runs.folder import RunFolder
from tests.ablation.examples import REFERENCES, SOURCES, read_csv, write_lines

SWEEPS = Path(__file__).parents[1] / "sweeps" / "stored"


def variant(run, path, seed, dropout=0.05, scale=None):
    """A copy that says that it was trained otherwise. With a `scale`, it has other weights too."""
    shutil.copytree(run, path)
    config, facts = path / "config.yaml", json.loads((path / "run.json").read_text())
    text = config.read_text().replace("seed: 0", f"seed: {seed}")
    config.write_text(text.replace("dropout: 0.05", f"dropout: {dropout}"))
    facts["settings"] |= {"seed": seed, "training.dropout": dropout}
    (path / "run.json").write_text(json.dumps(facts))
    if scale:
        _, items, notes = read_checkpoint(RunFolder(path), "best")
        weights = jax.tree.map(lambda x: scale * x, items["weights"])
        Checkpoints(RunFolder(path), "best").save(9999, {"weights": weights}, notes)
    return path


@pytest.fixture(scope="module")
def runs(tiny_run, tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    return [
        variant(tiny_run, home / "lstm-1", 1),
        variant(tiny_run, home / "lstm-2", 2, scale=0.5),
        variant(tiny_run, home / "other", 1, dropout=0.3, scale=0.3),
    ]


@pytest.fixture
def ablate(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxgen.ablation.api.write_report", lambda *_: None)
    usual = {"source": SOURCES, "ref": REFERENCES, "out": tmp_path / "out", "metrics": "bleu"}
    return lambda **changes: jaxgen.ablate(**usual | changes)


@pytest.fixture
def sweep(runs, tmp_path):
    folder = tmp_path / "sweep"
    (folder / ".sweep").mkdir(parents=True)
    for run in runs:
        shutil.copytree(run, folder / "trials" / run.name)
    rows = ["finished,1,0.05,trials/lstm-1", "finished,2,0.05,trials/lstm-2"]
    rows += ["finished,1,0.3,trials/other", "failed,2,0.3,trials/none"]
    write_lines(folder / "results.csv", ["status,seed,training.dropout,run", *rows])
    return folder


def test_runs_get_a_row_each_and_seeds_a_mean(runs, tmp_path, monkeypatch):
    held, load = [], loading.load

    def load_alone(*names, **options):
        assert not any(weights() is not None for weights in held)
        generator = load(*names, **options)
        held.append(weakref.ref(max(jax.tree.leaves(generator.model), key=lambda x: x.size)))
        return generator

    monkeypatch.setattr(loading, "load", load_alone)
    files = write_lines(tmp_path / "de", SOURCES), write_lines(tmp_path / "en", REFERENCES)
    flags = ["--source", files[0], "--ref", files[1], "--out", tmp_path / "out", "--metric", "bleu"]
    flags += ["-s", f"run={','.join(map(str, runs))}", "-s", "width=3", "-s", "alpha=1,-6,8"]
    flags += ["--baseline", "run=lstm alpha=8"]
    done = CliRunner().invoke(app, ["ablate", *map(str, flags)], catch_exceptions=False)
    assert len(held) == 3 and "seeds" in done.stdout

    rows, means = (read_csv(tmp_path / "out" / name) for name in ("results.csv", "summary.csv"))
    assert [row["run"] for row in rows] == [str(run) for run in runs for _ in range(3)]
    outputs = [load(run).generate(SOURCES, decoding.Beam(width=3, alpha=1)) for run in runs]
    for row, texts in zip(rows[::3], outputs, strict=True):
        assert (tmp_path / "out" / row["outputs"]).read_text("utf-8").splitlines() == texts
    scores = [sacrebleu.corpus_bleu(texts, [REFERENCES]).score for texts in outputs]
    assert len(set(scores)) == 3
    assert [(row["run"], row["seeds"]) for row in means[::3]] == [("lstm", "2"), ("other", "1")]
    assert float(means[0]["bleu"]) == pytest.approx(statistics.mean(scores[:2]))
    assert float(means[0]["bleu_std"]) == pytest.approx(statistics.stdev(scores[:2]))
    assert (means[3]["bleu_std"], means[3]["bleu_low"]) == ("", rows[6]["bleu_low"])
    baseline = means.pop(2)
    assert (baseline["note"], baseline["changed"], baseline["bleu_p_holm"]) == (
        "baseline",
        "0.0",
        "",
    )
    corrected = holm([float(row["bleu_p_value"]) for row in means])
    assert [float(row["bleu_p_holm"]) for row in means] == corrected


def test_a_sweeps_varied_settings_are_columns(sweep, ablate, caplog):
    ablation = ablate(run=sweep, grid={"width": 3}, baseline="training.dropout=0.3")
    assert "1 trials" in caplog.text
    found = [(row["training.dropout"], row["training_seed"]) for row in ablation.table.rows]
    assert found == [(0.05, 1), (0.05, 2), (0.3, 1)]
    assert ablation.table.rows[2]["run"] == str(sweep / "trials" / "other")
    assert [group.members for group in ablation.groups] == [[0, 1], [2]]
    assert ablation.summary.columns[0].key == "training.dropout"
    assert (ablation.baseline, ablation.baseline_group) == (2, 1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_sweep_names_its_trials(version):
    folder = SWEEPS / f"format-{version}" / "sweep"
    (found,) = find_candidates(None, {"run": str(folder)})
    assert found.parts == tuple(folder.glob("trials/seed=1*" if version == 1 else "trials/*"))
    assert found.values["training_seed"] == 1


def test_checkpoints_and_named_models(runs, generator, ablate):
    grid = {"run": {"mine": runs[1]}, "checkpoint": ["best", "latest"], "width": 3}
    scaled, trained = ablate(grid=grid).summary.rows
    assert (scaled["run"], scaled["checkpoint"]) == ("mine", "best")
    assert scaled["bleu"] < trained["bleu"]
    negated = dataclasses.replace(generator, model=jax.tree.map(lambda x: -x, generator.model))
    ablation = ablate(run={"both": [generator, negated], "one": runs[0]}, grid={"width": 3})
    assert [row["run"] for row in ablation.table.rows] == ["both 1", "both 2", str(runs[0])]
    assert [row["seeds"] for row in ablation.summary.rows] == [2, 1]


def test_only_runs_that_differ_in_their_seed_alone_are_joined(runs, tiny_run, tmp_path):
    def names(*given):
        return [each.shared["run"] for each in find_candidates(list(given), {})]

    twin = variant(tiny_run, tmp_path / "twin", 1)
    assert names(runs[0], runs[0], twin) == ["lstm-1", "twin"]
    assert names(twin, runs[1]) == ["twin, lstm-2"] * 2
    assert names(runs[0], f"{runs[0]}|{twin}") == ["lstm-1", "lstm-1|twin"]
    (twin / "averaged.json").touch()
    assert names(twin, runs[1]) == ["twin", "lstm-2"]
    namesake = twin.rename(tmp_path / "other")
    assert names(namesake, runs[2]) == [str(namesake), str(runs[2])]


@pytest.mark.contract
def test_sampling_seeds_are_summarised_and_exact_search_judges_its_own_model(runs, ablate):
    grid = {"run": [runs[0], runs[2]], "greedy": None, "astar": {"alpha": 0, "budget": 200}}
    ablation = ablate(grid=grid | {"sample": {"seed": [1, 2, 3]}})
    assert [row["seeds"] for row in ablation.summary.rows] == [1, 1, 3] * 2
    scores = [row["bleu"] for row in ablation.table.rows[7:]]
    assert ablation.summary.rows[5]["bleu_std"] == pytest.approx(statistics.stdev(scores))
    assert ablation.summary.rows[3]["bleu_p_value"] == ablation.table.rows[5]["bleu_p_value"]
    assert [row["search_errors"] for row in ablation.table.rows[1::5]] == [0, 0]


def test_bad_runs_are_refused_before_anything_is_written(runs, sweep, ablate, tmp_path):
    (sweep / "results.csv").write_text("training.dropout\n")
    for changes, message in [
        ({}, "Name the model in one place"),
        ({"run": runs[0], "grid": {"run": runs}}, "Name the model in one place"),
        ({"grid": {"run": [runs[0], tmp_path / "gone"]}}, "gone is not a run"),
        ({"grid": {"run": [runs[0], None]}}, "run=None is no model"),
        ({"grid": {"run": sweep}}, "results.csv is missing or damaged"),
        ({"grid": {"run": runs, "width": range(1, 400)}}, "over 1,000 settings"),
        ({"grid": {"run": runs}, "baseline": "beam"}, "fits 2 of"),
    ]:
        with pytest.raises(InputError, match=message):
            ablate(**changes)
    assert not (tmp_path / "out").exists()
