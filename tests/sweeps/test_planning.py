"""From a sweep's file to its trials and packs. Nothing here trains."""

import contextlib
import itertools
import json
import math
import pickle
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import jaxgen
from jaxgen import InputError
from jaxgen.runs.folder import RunFolder
from jaxgen.slurm import Slurm, slurm_parameters
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.local import Local
from jaxgen.sweeps.plan import Plan, read_flags
from jaxgen.sweeps.scoring import read_sets
from jaxgen.sweeps.space import points
from jaxgen.sweeps.trials import expand, packs

SWEEPS = Path(__file__).parents[2] / "launch" / "sweeps"
SMOKE = SWEEPS / "smoke.yaml"


def trials_of(changes, path=SMOKE):
    return expand(Plan.read(path, changes), {})


def test_a_grid_is_every_combination_with_every_seed_and_no_trial_twice():
    trials = trials_of({"grid.training.learning_rate": ["3e-4", "0.0003", "1"], "seeds": [4, 5]})
    assert [trial.values for trial in trials] == [
        {"training.learning_rate": rate, "seed": seed} for rate in (0.0003, 1) for seed in (4, 5)
    ]
    assert [trial.config.seed for trial in trials] == [4, 5, 4, 5]


def test_draws_follow_their_distributions_and_stay_when_the_search_grows():
    def draws(count, seed=0, **more):
        ranges = {"a": {"log_uniform": [1e-4, 1]}, "b": {"integer": [1, 3]}, "c": ["x", "y"]}
        return points(Plan.read({"random": {"trials": count, "seed": seed, **more, **ranges}}, {}))

    many = draws(3000, d={"uniform": [2, 4]})
    assert statistics.fmean(math.log10(each["a"]) for each in many) == pytest.approx(-2, abs=0.1)
    assert statistics.fmean(each["d"] for each in many) == pytest.approx(3, abs=0.05)
    for key, values in ("b", (1, 2, 3)), ("c", "xy"):
        shares = [sum(each[key] == value for each in many) / 3000 for value in values]
        assert shares == pytest.approx([1 / len(values)] * len(values), abs=0.03)
    assert draws(5) == [{key: each[key] for key in "abc"} for each in many[:5]]
    assert draws(5, seed=1) != draws(5)


def test_a_trial_is_known_by_its_settings_and_data_not_by_where_they_are(tmp_path, monkeypatch):
    def digests(changes, path=SMOKE):
        return {trial.digest for trial in trials_of(changes, path)}

    copy = shutil.copytree(SWEEPS, tmp_path / "copy")
    monkeypatch.chdir(tmp_path)
    before = digests({})
    assert before == digests({"settings.training.checkpoint_seconds": 1}, "copy/smoke.yaml")
    assert before < digests({"grid.model.hidden_size": [32, 64]})
    assert not before & digests({"settings.training.epochs": 9})
    (copy / "numbers.tsv").write_text("1\tone\n")
    assert not before & digests({}, copy / "smoke.yaml")


def test_a_file_is_read_once_for_all_trials(monkeypatch):
    read = []
    monkeypatch.setattr("jaxgen.sweeps.trials.contents", lambda path: read.append(path) or "")
    assert len(trials_of({})) > 1 and len(read) == len(set(read)) > 0


def test_a_trial_is_not_scored_on_pairs_that_it_trains_on(tmp_path):
    (tmp_path / "train.csv").write_text("source,target\na,b\nc,d\n")
    (tmp_path / "valid.csv").write_text("source,target\na,b\nc,e\nf,g\n")
    data = {"pairs": tmp_path / "train.csv", "valid_pairs": tmp_path / "valid.csv"}
    plan = Plan.read({"settings": {"data": data}}, {})
    valid = read_sets(plan, expand(plan, {})[0].config, RunFolder(tmp_path / "run"))["valid"]
    assert (valid.sources, valid.references) == (["c", "f"], [["e"], ["g"]])


def test_first_weights_too_are_known_by_their_contents(tiny_run, tmp_path):
    def digest(**paths):
        return trials_of({"settings": {"init": {k: str(v) for k, v in paths.items()}}})[0].digest

    moved = shutil.copytree(tiny_run, tmp_path / "moved")
    assert digest(run=tiny_run) == digest(run=moved)
    shutil.rmtree(moved / "checkpoints" / "best")
    assert digest(run=tiny_run) != digest(run=moved)
    (vectors := tmp_path / "vectors").write_text("a 1")
    before = digest(source_vectors=vectors)
    vectors.write_text("a 2")
    assert digest(source_vectors=vectors) != before


def test_a_trial_of_format_1_is_kept_until_its_first_weights_change(tmp_path):
    def trial(vector):
        (tmp_path / "vectors").write_text(vector)
        return trials_of({"settings.init.source_vectors": str(tmp_path / "vectors")})[0]

    def is_found(trial):
        folder = SweepFolder(tmp_path, "")
        folder.find([trial], keep=False)
        folder.adopt([trial])
        return folder.run(trial).path.exists()

    first = trial("a 1")
    (old := tmp_path / "trials" / f"old-{first.format_1_digest}").mkdir(parents=True)
    (old / "run.json").write_text('{"versions": {"jaxgen": "0.1.0"}}')
    (tmp_path / ".sweep").mkdir()
    assert is_found(first) and not old.exists() and is_found(first)
    assert not is_found(trial("a 2"))


@given(
    st.dictionaries(
        st.sampled_from(["training.epochs", "training.warmup_steps", "model.layers"]),
        st.lists(st.integers(1, 9), min_size=1, max_size=3),
    ),
    st.lists(st.integers(0, 9), min_size=1, max_size=2),
)
def test_flags_and_a_file_give_each_combination_once(tmp_path_factory, grid, seeds):
    common = {"settings": {"data.dataset": "multi30k"}}
    path = tmp_path_factory.getbasetemp() / "sweep.yaml"
    path.write_text(json.dumps(common | {"grid": grid, "seeds": seeds}))
    lists = {f"grid.{key}": values for key, values in grid.items()} | {"seeds": seeds}
    flags = read_flags(f"{key}={','.join(map(str, values))}" for key, values in lists.items())
    from_file, from_flags = trials_of({}, path), trials_of(flags, common)
    assert from_file == from_flags
    combinations = dict.fromkeys(itertools.product(*grid.values(), seeds))
    assert [tuple(trial.values.values()) for trial in from_file] == list(combinations)


KEYS = st.sampled_from(
    [
        *("base", "seeds", "pack", "grid", "grid.model", "grid.model.layers", "grid.data.pairs"),
        *("random.trials", "random.seed", "random.model.layers", "random.model.layers.integer"),
        *("random.training.dropout.uniform", "scoring", "scoring.metrics", "settings.seed"),
    ]
)
SCALARS = st.sampled_from([None, "", "1", "2", "-1", "0.5", "nan", "9" * 400, "bleu", "a.b", "~x"])


@given(st.dictionaries(KEYS, SCALARS | st.lists(SCALARS | st.lists(SCALARS), max_size=2)))
@example({"grid.model": None})
@example({"grid.data.pairs": "~x"})
@example({"random.trials": "1", "random.model.layers.integer": ["1", "9" * 400]})
@example({"seeds": range(10**30)})
@example({"grid.model.layers": range(10**30)})
def test_any_sweep_is_read_or_refused(changes):
    with contextlib.suppress(InputError):
        assert trials_of(changes)


def test_what_a_job_is_sent_does_not_grow_with_the_sweep(tmp_path):
    def size():
        return len(pickle.dumps(SweepFolder(tmp_path, "").only(trials_of({}))))

    before = size()
    (tmp_path / "trials" / "another-0123456789").mkdir(parents=True)
    assert size() == before


@given(st.integers(1, 9), st.integers(1, 20), st.integers(1, 9))
def test_packs_hold_each_trial_once_and_only_those_of_one_shape(seeds, most, workers):
    trials = trials_of({"seeds": list(range(seeds)), "grid.model.layers": [1, 2]})
    found = packs(trials, most, workers)
    assert sorted(t.digest for pack in found for t in pack) == sorted(t.digest for t in trials)
    assert all(len({trial.config.model for trial in pack}) == 1 for pack in found)
    assert max(map(len, found)) <= most
    assert len(found) >= min(len(trials), workers - 1)


def test_the_multi30k_sweep_is_two_packs_of_fifteen():
    assert list(map(len, packs(trials_of({}, SWEEPS / "multi30k.yaml"), 16))) == [15, 15]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("gird.seed=1", "Unknown setting 'gird.seed'"),
        ("grid=3", "'grid' must hold"),
        ("grid.training.dropot=0.1,0.2", "Did you mean 'training.dropout'"),
        ("grid.training.dropout=0.1,2", "training.dropout=2: Input should be less than 1"),
        ("grid.seed=1,2", "varies 'seed' twice"),
        ("seeds=one", "valid integer"),
        ("random.training.dropout.uniform=0,0.3", "Set random.trials"),
        ("random.trials=null random.training.dropout.uniform=0,0.3", "Set random.trials"),
        ("random.trials=2 random.training.dropout.uniform=0.3,0", "two numbers, in order"),
        ("random.trials=2 random.training.dropout.log_uniform=0,1", "above 0"),
        ("random.trials=2 random.training.dropout.normal=0,1", "or one of uniform"),
        ("random.trials=9000 random.training.dropout=0,0.1", "36,000 trials, over the limit"),
        ("settings.data.pairs=missing.tsv", "missing.tsv is not a file"),
        ("settings.data.pairs=null", "no training data"),
        ("settings.validation.metric=blue", "Did you mean 'bleu'"),
        ("base=multi30k", "Did you mean 'multi30k-de-en'"),
        ("decoding.width=0", "width"),
        ("decoding.widht=2", "Did you mean 'width'"),
        ("scoring.metrics=bleu,chrff", "Did you mean 'chrf'"),
        ("scoring.lowercas=true", "Did you mean 'lowercase'"),
        ("scoring.test=true", "needs a data set with a test split"),
        ("scoring.test_source=numbers.tsv", "together"),
        ("scoring.test_source=smoke.yaml scoring.test_ref=multi30k.yaml", "has 13 lines but"),
        (
            "scoring.test_source=numbers.tsv scoring.test_ref=smoke.yaml",
            "with scoring.source_column",
        ),
        (
            "scoring.test_source=smoke.yaml scoring.test_ref=smoke.yaml scoring.max_tokens=5",
            "line 1: over the limit of 5 tokens. Raise it with scoring.max_tokens",
        ),
        ("scoring.test_source=smoke.yaml scoring.test_ref=numbers.tsv", "with scoring.ref_columns"),
        ("slurm.nodes=2", "set by jaxgen itself"),
        ("slurm.parsable=true", "would hide the jobs"),
        ("settings.init.run=gone", "gone is not a run. If it was moved"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(flag, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxgen.sweep(SMOKE, out=tmp_path / "out", settings=read_flags(flag.split()))
    assert not (tmp_path / "out").exists()


def test_slurm_takes_any_option_of_sbatch():
    section = {"cpus-per-task": "4", "exclusive": "true", "requeue": "false", "time": "2:00:00"}
    found = slurm_parameters(section | {"setup": "module load cuda", "parallel": "8"})
    assert (found["setup"], found["array_parallelism"]) == (["module load cuda"], 8)
    expected = {"cpus_per_task": "4", "exclusive": True, "time": "2:00:00"}
    assert found["additional_parameters"] == expected
    assert (found["wckey"], found["srun_args"]) == (None, ["--cpus-per-task=4"])


def test_importing_the_sweep_leaves_the_callers_logging_open_and_needs_no_jax(tmp_path):
    script = (
        "import logging, sys; logging.basicConfig(filename='log', filemode='w');"
        "from jaxgen import sweep; logging.error('kept'); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "kept" in (tmp_path / "log").read_text()


def test_submitit_is_told_the_time_limit_in_minutes():
    limits = {"9": 9, "9:30": 9, "2:05:00": 125, "2-12": 3600, "1-0:30": 1470, "1-1:01:59": 1501}
    assert {text: slurm_parameters({"time": text})["time"] for text in limits} == limits


def test_slurm_needs_its_programs_and_a_folder_that_is_no_pattern(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name != "srun")
    with pytest.raises(InputError, match="srun was not found"):
        Slurm(tmp_path, {})
    monkeypatch.setattr(shutil, "which", lambda name: True)
    with pytest.raises(InputError, match="as a pattern"):
        Slurm(tmp_path / "10%train", {})


@pytest.mark.parametrize(
    ("workers", "devices"),
    [(None, ["4", "5", "7"]), (1, ["4,5,7"]), (2, ["4,7", "5"]), (4, ["4", "5", "7", "4"])],
)
def test_local_workers_share_out_the_visible_gpus(workers, devices, tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    local = Local(Plan.read(SMOKE, {"workers": workers}), SweepFolder(tmp_path, ""), [])
    assert [place["CUDA_VISIBLE_DEVICES"] for place in local.places] == devices
