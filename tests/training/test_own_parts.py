"""Models, losses and metrics from the user's own files."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.runs.checkpoints import read_weights
from jaxgen.runs.folder import RunFolder
from tests.toy_corpus import as_flags, toy_pairs, unseen_pairs
from tests.training import own_parts
from tests.training.spread import forget_last_checkpoint

EXAMPLES = Path(__file__).parents[2] / "examples"
STORED = Path(__file__).parents[1] / "runs" / "stored" / "format-2" / "run"


@pytest.fixture
def no_model(toy_corpus):
    return {key: value for key, value in toy_corpus.settings.items() if "model." not in key}


@pytest.mark.contract
def test_the_examples_from_the_command_line(cli, no_model, tmp_path):
    file, gru, risk = (
        shutil.copy(EXAMPLES / "gru.py", tmp_path),
        tmp_path / "gru",
        tmp_path / "risk",
    )
    model = {"model.kind": f"{file}:GRU", "model.size": 32, "training.dropout": 0}
    done = cli("train", "--out", gru, *as_flags(no_model | model))
    assert done.returncode == 0, done.stderr
    Path(file).unlink()

    loss = {"training.loss": f"{EXAMPLES}/minimum_risk.py:MinimumRisk", "init.run": gru}
    loss |= {"training.epochs": 1, "training.learning_rate": 0.001}
    done = cli("train", "--out", risk, "--trust-code", *as_flags(no_model | loss))
    assert done.returncode == 0, done.stderr
    assert 0 <= RunFolder(risk).history()[-1]["train_risk"] < 0.2

    sources, targets = zip(*toy_pairs(30, seed=5), strict=True)
    found = cli("generate", risk, "--trust-code", stdin="\n".join(sources).encode())
    assert np.mean(np.array(found.stdout.splitlines()) == targets) >= 0.8


@pytest.mark.contract
def test_objects_train_from_their_own_initialisers_and_only_parameters_move(no_model, tmp_path):
    parts = {"model.kind": own_parts.Mixed, "model.gain": 3, "validation.metric": own_parts.brevity}
    parts |= {"training.loss": own_parts.Noisy(weight=0.5), "training.optimizer": "muon"}
    parts |= {"training.epochs": 0.1, "training.learning_rate": 0.001}
    folder = RunFolder(jaxgen.train(out=tmp_path / "run", settings=no_model | parts))
    weights, last = read_weights(folder), folder.history()[-1]
    assert 0 < np.abs(weights["gain"] - 3).max() < 0.01
    np.testing.assert_allclose(weights["places"].ravel(), np.sin(np.arange(512)), atol=1e-6)
    assert weights["order"].tolist() == list(range(8))[::-1]
    assert folder.config().loss.arguments["weight"] == 0.5
    assert 0.3 < last["train_noise"] < 0.7
    sources = {source for source, _ in unseen_pairs()}
    assert last["valid_brevity"] == pytest.approx(np.mean([len(one.split()) for one in sources]))


def test_a_runs_code_is_not_run_unasked(no_model, tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    (run / "code" / "model.kind" / "gru.py").write_text("raise SystemExit('It ran.')")
    for attempt in (
        lambda: jaxgen.load(run),
        lambda: jaxgen.train(out=run, settings=no_model),
        lambda: jaxgen.train(out=tmp_path / "child", settings=no_model | {"init.run": str(run)}),
    ):
        with pytest.raises(InputError, match=r"(?s)needs Python code of its own.*trust"):
            attempt()


def test_edited_code_does_not_resume_a_run(no_model, tmp_path):
    run, edited = shutil.copytree(STORED, tmp_path / "run"), tmp_path / "gru.py"
    forget_last_checkpoint(run)
    edited.write_text((run / "code" / "model.kind" / "gru.py").read_text().replace("0.5", "0.25"))
    with pytest.raises(InputError, match="began with other code"):
        jaxgen.train(out=run, settings=no_model | {"model.kind": f"{edited}:GRU"})


def test_a_module_that_only_the_run_names_is_not_imported(no_model, tmp_path, monkeypatch):
    run = shutil.copytree(STORED, tmp_path / "run")
    for file in run / "config.yaml", run / "run.json":
        file.write_text(file.read_text().replace("code/model.kind/gru.py", "unasked.models"))
    (tmp_path / "unasked").mkdir()
    (tmp_path / "unasked" / "__init__.py").write_text("raise AssertionError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="began with other code"):
        jaxgen.train(out=run, settings=no_model | {"model.kind": f"{EXAMPLES}/gru.py:GRU"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.kind": "transfomer"}, "transformer"),
        ({"model.kind": "transformer", "model.heads": 3}, "multiple of 6"),
        ({"model.kind": f"{EXAMPLES}/gru.py:GRU", "model.sise": 3}, r"model\.size"),
        ({"model.kind": f"{EXAMPLES}/minimum_risk.py:overlap"}, "is not a model"),
    ],
)
def test_a_wrong_model_is_refused_before_the_data_is_read(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxgen.train(out=tmp_path / "run", settings=settings | {"data.pairs": "missing.tsv"})
