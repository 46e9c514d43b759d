"""Which checkpoints are kept, how they are found, and their averages."""

import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError
from jaxgen.cli.main import app
from jaxgen.runs.checkpoints import Checkpoints, read_weights
from jaxgen.runs.folder import RunFolder
from tests.toy_corpus import toy_pairs


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "run")


def save(folder, step, series="latest", **options):
    Checkpoints(folder, series).save(step, {"weights": {"w": np.full(2, step)}}, {}, **options)
    return Checkpoints(folder, series).steps()


def test_validated_steps_are_kept_before_those_saved_by_the_clock(folder):
    kept = [save(folder, step, keep=3, validated=[1, 3, 5]) for step in range(1, 7)]
    assert kept[2:] == [[3, 2, 1], [4, 3, 1], [5, 3, 1], [6, 5, 3]]
    assert save(folder, 7, keep=1) == [7]


def test_a_save_leaves_what_the_user_put_beside_it(folder):
    save(folder, 1)
    latest = folder.checkpoints / "latest"
    names = ["draft", "2024", "1-copy"]
    shutil.copytree(latest / "1", latest / "1-copy")
    for name in names:
        (latest / name).mkdir(exist_ok=True)
        (latest / name / "mine.txt").write_text("mine")
    assert save(folder, 2, keep=1) == [2]
    assert {path.name for path in latest.iterdir()} == {"2", *names}
    assert all((latest / name / "mine.txt").exists() for name in names)


def test_a_step_gives_its_own_weights_or_a_refusal(folder):
    save(folder, 10, "best"), save(folder, 20), save(folder, 30)
    for which, step in {"best": 10, "latest": 30, 10: 10, "20": 20}.items():
        assert read_weights(folder, which)["w"].tolist() == [step, step]
    for which in (25, "newest", -1):
        with pytest.raises(InputError, match=rf"no checkpoint '{which}'.*kept: 10, 20, 30\."):
            read_weights(folder, which)
    shutil.rmtree(folder.checkpoints / "latest" / "30" / "weights")
    with pytest.raises(InputError, match=r"Checkpoint 30 of .* is damaged"):
        read_weights(folder, 30)


def test_an_average_is_the_mean_and_decodes_as_a_run(tiny_run, tmp_path):
    out = tmp_path / "runs" / "mean"
    CliRunner().invoke(app, ["average", str(tiny_run), "--out", str(out)], catch_exceptions=False)
    steps = sorted(Checkpoints(RunFolder(tiny_run), "latest").steps())
    first, second = (read_weights(RunFolder(tiny_run), step) for step in steps)
    mean = read_weights(RunFolder(out))
    assert mean.keys() == first.keys()
    for name, array in mean.items():
        assert array.dtype == first[name].dtype
        np.testing.assert_allclose(array, (first[name] + second[name]) / 2, rtol=1e-6)
    assert [one["step"] for one in json.loads((out / "averaged.json").read_text())] == steps
    sources, targets = zip(*toy_pairs(20, seed=5), strict=True)
    assert sum(map(str.__eq__, jaxgen.load(out).generate(sources), targets)) >= 16


def test_each_of_several_runs_gives_its_best(tiny_run, tmp_path):
    other = RunFolder(shutil.copytree(tiny_run, tmp_path / "other"))
    weights = read_weights(other)
    tripled = {name: 3 * array for name, array in weights.items()}
    Checkpoints(other, "best").save(10**6, {"weights": tripled}, {})
    mean = read_weights(RunFolder(jaxgen.average(tiny_run, other.path, out=tmp_path / "mean")))
    for name, array in weights.items():
        np.testing.assert_allclose(mean[name], 2 * array, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"last": 5}, "keeps 2 .* fewer than 5.*keep_checkpoints"),
        ({"last": 0}, "at least 1"),
        ({"last": 2, "checkpoint": "best"}, "not both"),
        ({"checkpoint": ["best", 7]}, "no checkpoint '7'"),
    ],
)
def test_a_refused_average_writes_nothing(tiny_run, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        jaxgen.average(tiny_run, out=tmp_path / "mean", **options)
    assert not list(tmp_path.iterdir())


def test_an_average_overwrites_no_run(tiny_run):
    with pytest.raises(InputError, match="new or empty folder"):
        jaxgen.average(tiny_run, out=tiny_run)


def test_runs_from_different_seeds_are_not_averaged(tiny_run, tmp_path):
    other = shutil.copytree(tiny_run, tmp_path / "other")
    for name, key in {"config.yaml": "seed", "run.json": '"seed"'}.items():
        (other / name).write_text((other / name).read_text().replace(f"{key}: 0", f"{key}: 1"))
    with pytest.raises(InputError, match="different random weights"):
        jaxgen.average(tiny_run, other, out=tmp_path / "mean")
