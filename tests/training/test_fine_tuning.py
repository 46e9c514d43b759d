"""`init.run=hf:NAME`, on tiny random models in transformers' format."""

import json
import shutil

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.runs.folder import RunFolder
from jaxgen.training.configure import configure
from tests.pretrained import tiny_llama, tiny_t5
from tests.training.runs import assert_same_run
from tests.training.spread import forget_last_checkpoint

PAIRS = {"a": "ü\nb", "bb": "c", "cab": "a a"}


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "model").mkdir()
    rows = (json.dumps({"source": source, "target": target}) for source, target in PAIRS.items())
    (pairs := tmp_path / "pairs.jsonl").write_text("\n".join(rows))
    return {
        "data.pairs": pairs,
        "data.valid_pairs": pairs,
        "init.run": f"hf:{tmp_path / 'model'}",
    } | {
        "training.shapes": 1,
        "training.log_every": 1,
    }


@pytest.mark.contract
def test_a_language_model_learns_its_targets_alone_and_needs_its_origin_no_more(settings, tmp_path):
    model = tiny_llama.save_llama(tmp_path / "model")
    published = jaxgen.load(f"hf:{model}")
    prompts = published.source.encode([f"{source}\n" for source in PAIRS])
    targets = published.target.encode(list(PAIRS.values()))
    before = np.concatenate(list(map(tiny_llama.plain_log_probs, prompts, targets)))

    settings |= {"training.epochs": 80, "training.learning_rate": 0.05, "validation.every": 40}
    run = jaxgen.train(out=tmp_path / "run", settings=settings)
    assert RunFolder(run).history()[0]["train_loss"] == pytest.approx(-before.mean(), rel=1e-5)

    shutil.rmtree(model)
    assert jaxgen.load(run).generate(PAIRS, decoding.Greedy()) == list(PAIRS.values())
    forget_last_checkpoint(broken := shutil.copytree(run, tmp_path / "broken"))
    assert_same_run(jaxgen.train(out=broken), run)


@pytest.mark.contract
def test_an_encoder_decoder_starts_from_its_weights_and_hands_its_template_on(settings, tmp_path):
    model = tmp_path / "model"
    tiny_t5.save_t5(model, flan=True)
    published = jaxgen.load(f"hf:{model}")
    sources = published.source.encode([f"b {source}" for source in PAIRS])
    targets = published.target.encode(list(PAIRS.values()))
    before = [tiny_t5.plain_log_probs(model, *pair) for pair in zip(sources, targets, strict=True)]

    settings |= {"training.epochs": 1}
    first = jaxgen.train(
        out=tmp_path / "first", settings=settings | {"text.template": "b {source}"}
    )
    [row] = RunFolder(first).history()
    assert row["train_loss"] == pytest.approx(-np.concatenate(before).mean(), rel=1e-5)
    assert row["valid_loss"] < row["train_loss"]

    second = jaxgen.train(out=tmp_path / "second", settings=settings | {"init.run": first})
    assert RunFolder(second).history()[0]["train_loss"] == pytest.approx(
        row["valid_loss"], rel=1e-5
    )
    assert jaxgen.load(second).source.encode(list(PAIRS)) == sources

    settings |= {"training.loss": "distillation", "loss.teacher": first}
    student = jaxgen.train(out=tmp_path / "student", settings=settings)
    assert jaxgen.load(student).source.encode(list(PAIRS)) == sources
    with pytest.raises(InputError, match=r"other text\.\* settings"):
        jaxgen.train(out=tmp_path / "odd", settings=settings | {"text.template": "a {source}"})


def test_a_published_model_replaces_a_presets_own():
    assert configure("dialogsum", {"init.run": "hf:any"}).model.kind == "pretrained"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.kind": "lstm"}, r"Leave out model\.kind=lstm"),
        ({"vocabulary.target_size": 100}, r"Leave out vocabulary\.target_size"),
        ({"lengths.max_source": 20}, "need 32 positions, and the model has 24"),
        ({"init.run": None, "model.kind": "pretrained"}, "needs weights"),
        ({"init.run": None, "text.template": "{source}:"}, r"text\.template is for fine-tuning"),
    ],
)
def test_settings_that_cannot_hold_are_refused(changes, message, settings, tmp_path):
    tiny_llama.save_llama(tmp_path / "model")
    with pytest.raises(InputError, match=message):
        jaxgen.train(out=tmp_path / "run", settings=settings | changes)
