"""What training makes of a corpus: its split under `init.run`, and its layout."""

import json
import shutil

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.data.spool import spool
from jaxgen.runs.folder import TRAINED_ON, RunFolder
from jaxgen.training.configure import configure
from jaxgen.training.splits import past_of
from tests.toy_corpus import TINY, toy_pairs, unseen_pairs
from tests.training.runs import assert_same_run
from tests.training.spread import forget_last_checkpoint

BRIEF = TINY | {"training.epochs": 0.1}


def write(path, pairs):
    rows = (json.dumps({"source": source, "target": target}) for source, target in pairs)
    path.write_text("\n".join(rows))
    return path


def validation(settings, out):
    config = configure(None, settings)
    with spool(config.data, past_of(config, RunFolder(out))) as corpus:
        return corpus.validation


@pytest.mark.parametrize("recorded", [True, False], ids=["format 2", "format 1"])
def test_a_child_does_not_validate_on_its_parents_sources(tiny_run, tmp_path, recorded):
    parent = shutil.copytree(tiny_run, tmp_path / "parent")
    if not recorded:
        (parent / TRAINED_ON).unlink()
    met, others = toy_pairs(600, 0), toy_pairs(20, 5)
    settings = {"init.run": str(parent), "data.pairs": write(tmp_path / "a.jsonl", met + others)}
    assert set(validation(settings, tmp_path / "child")) == set(others) - set(met)
    write(tmp_path / "a.jsonl", met[:100])
    assert validation(settings, tmp_path / "child") == unseen_pairs()


@pytest.mark.contract
def test_a_child_keeps_its_split_when_its_parent_is_gone(tmp_path):
    pairs = toy_pairs(2000, 0)
    whole = BRIEF | {"data.pairs": write(tmp_path / "all.jsonl", pairs)}
    parent = jaxgen.train(out=tmp_path / "parent", settings=whole)
    part = BRIEF | {
        "data.pairs": write(tmp_path / "part.jsonl", pairs[::2]),
        "init.run": str(parent),
    }
    child = jaxgen.train(out=tmp_path / "child", settings=part)
    held_out = validation(part, child)
    assert set(held_out) <= set(validation(whole, parent))
    mean = jaxgen.average(parent, child, out=tmp_path / "mean")
    np.testing.assert_array_equal(RunFolder(mean).trained_on(), RunFolder(child).trained_on())
    shutil.rmtree(parent)
    assert validation(part, child) == held_out
    assert jaxgen.train(out=child, settings=part) == child


@pytest.mark.contract
def test_targets_are_generated_with_their_layout(tmp_path):
    targets = {"notes": "4c\t4e", "loop": "if y:\n    z()\n", "price": "5\xa0€", "bar": "a▁b"}
    pairs = write(tmp_path / "a.jsonl", list(targets.items()) * 50)
    settings = TINY | {"data.pairs": pairs, "data.valid_pairs": pairs, "training.epochs": 30}
    settings |= {"vocabulary.target_kind": "bpe"}
    run = jaxgen.train(out=tmp_path / "run", settings=settings)
    assert [one.text for (one,) in jaxgen.load(run).stream(targets)] == list(targets.values())
    write(pairs, [(source, target.replace("\t", " ")) for source, target in targets.items()] * 50)
    with pytest.raises(InputError, match="other layout"):
        jaxgen.train(out=run, settings=settings)


@pytest.mark.parametrize("write_to", [jaxgen.train, jaxgen.average])
def test_a_url_is_no_folder(write_to, tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="gs://bucket/run is a URL"):
        write_to("multi30k-de-en" if write_to is jaxgen.train else tiny_run, out="gs://bucket/run")
    assert not list(tmp_path.iterdir())


@pytest.mark.contract
def test_a_run_resumes_when_its_parent_is_gone_and_its_teacher_has_moved(tiny_run, tmp_path):
    parent, teacher = (shutil.copytree(tiny_run, tmp_path / name) for name in ("parent", "teacher"))
    settings = {"init.run": str(parent), "training.loss": "distillation", "training.epochs": 2}
    settings |= {"data.pairs": write(tmp_path / "met.jsonl", toy_pairs(600, 0)[:50])}
    settings |= {"training.optimizer": "adamw", "training.shapes": 1}

    def train(name, teacher):
        return jaxgen.train(out=tmp_path / name, settings=settings | {"loss.teacher": str(teacher)})

    forget_last_checkpoint(shutil.copytree(train("unbroken", teacher), tmp_path / "child"))
    shutil.rmtree(parent)
    moved = teacher.rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"holds a run with loss\.teacher="):
        train("child", tmp_path / "unbroken")
    assert_same_run(train("child", moved), tmp_path / "unbroken")
