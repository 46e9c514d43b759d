import json

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.runs.checkpoints import Checkpoints, read_weights
from jaxgen.runs.folder import RunFolder
from jaxgen.training import loop
from tests.toy_corpus import TINY, toy_pairs, unseen_pairs


def test_a_run_learns_its_corpus_and_can_be_moved(copied_run):
    sources, targets = zip(*toy_pairs(30, seed=5), strict=True)
    found = jaxgen.load(copied_run).generate(sources)
    assert np.mean(np.array(found) == targets) >= 0.9
    last = json.loads((copied_run / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["valid_bleu"] > 90
    assert last["epoch"] == TINY["training.epochs"]


def test_validation_loss_is_the_mean_score_of_the_validation_tokens(tiny_run):
    sources, targets = zip(*unseen_pairs(), strict=True)
    scores = jaxgen.load(tiny_run, checkpoint="latest").score(sources, targets)
    tokens = sum(len(target.split()) + 1 for target in targets)
    assert RunFolder(tiny_run).history()[-1]["valid_loss"] == pytest.approx(-sum(scores) / tokens)


def test_a_nan_loss_stops_and_keeps_the_last_good_checkpoint(train, tmp_path, monkeypatch):
    poisoned = (np.nan if step > 90 else 0.3 for step in range(1000))
    monkeypatch.setattr(loop, "schedule", lambda *_: poisoned)
    with pytest.raises(InputError, match="no longer a number by step 100"):
        train()
    weights = read_weights(RunFolder(tmp_path / "run"), "latest")
    assert all(np.isfinite(weight).all() for weight in weights.values())


def test_patience_stops_early_and_the_best_checkpoint_is_kept(train, monkeypatch):
    scores = iter([(2.0, 10), (1.5, 30), (1.4, 20), (1.6, 25), (1.7, 30), (1.0, 99)])
    names = "valid_loss", "valid_bleu"
    monkeypatch.setattr(
        "jaxgen.training.validation.Validator.__call__",
        lambda *_: {0: dict(zip(names, next(scores), strict=True))},
    )
    folder = RunFolder(
        train(validation__every=1, validation__patience=2, validation__select_by="metric")
    )
    validated = [row["step"] for row in folder.history() if "valid_loss" in row]
    assert len(validated) == 5
    assert Checkpoints(folder, "best").steps()[0] == validated[1]
    assert Checkpoints(folder, "latest").steps()[0] == validated[4]


def test_starting_from_another_run_takes_its_weights_model_and_vocabulary(
    tiny_run, toy_corpus, tmp_path
):
    settings = {key: value for key, value in toy_corpus.settings.items() if "model." not in key}
    settings |= {"init.run": str(tiny_run), "training.epochs": 0.1, "training.learning_rate": 1e-9}
    run = jaxgen.train(out=tmp_path / "run", settings=settings)
    for name, weight in read_weights(RunFolder(tiny_run)).items():
        np.testing.assert_allclose(read_weights(RunFolder(run))[name], weight, atol=1e-6)
    with pytest.raises(InputError, match=r"model\.layers=2, but the weights"):
        jaxgen.train(out=tmp_path / "other", settings=settings | {"model.layers": 2})


def test_word_vectors_become_embeddings(train, tmp_path):
    vectors = tmp_path / "glove.txt"
    vectors.write_text("hund " + "3 " * 15 + "3\nKatze " + "1 " * 15 + "1\n")
    frozen = {"training__epochs": 0.1, "training__learning_rate": 1e-9}
    folder = RunFolder(train(init__source_vectors=str(vectors), **frozen))
    row = folder.vocabularies()[0].pieces.index("▁Hund")
    np.testing.assert_allclose(read_weights(folder)["source_embedding/embedding"][row], 0.25, 1e-5)


@pytest.mark.contract
def test_a_few_untidy_pairs_train_with_no_config(tmp_path, caplog):
    caplog.set_level("INFO", "jaxgen")
    pairs = [*toy_pairs(6, seed=2), ("", "lost"), ("Tür", " "), ("Hund " * 600, "dog")]
    (tmp_path / "pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in pairs), "utf-8")
    settings = {"data.pairs": tmp_path / "pairs.tsv", "training.epochs": 2}
    run = jaxgen.train(out=tmp_path / "run", settings=settings)
    assert "Skipped 2 training pairs with an empty side" in caplog.text
    assert "Skipped 1 training pairs over lengths.max_source=512" in caplog.text
    assert "held out 1 of 7 pairs" in caplog.text
    assert "on 5 pairs" in caplog.text
    assert np.isfinite(jaxgen.load(run).score(["Hund"], ["dog"])).all()
