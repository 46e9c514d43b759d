"""What `train` does with a folder that is already there."""

import asyncio
import logging
import shutil
from pathlib import Path

import filelock
import pytest
import yaml

import jaxgen
from jaxgen import InputError
from jaxgen.runs.checkpoints import Checkpoints
from jaxgen.runs.folder import RunFolder
from jaxgen.settings import parse_overrides
from jaxgen.training import configure, defaults
from jaxgen.training.resuming import data_settings
from tests.toy_corpus import TINY
from tests.training.runs import assert_same_run, contents
from tests.training.spread import forget_last_checkpoint

RELEASED = Path(__file__).parent.parent / "runs" / "stored" / "format-1" / "run"


def files(corpus):
    return {key: value for key, value in corpus.settings.items() if key not in TINY}


def test_a_finished_run_is_left_as_it_is_and_prepares_nothing(copied_run, train, monkeypatch):
    monkeypatch.delattr("jaxgen.training.api.prepare")
    before = contents(copied_run)
    assert contents(train()) == before


def test_other_settings_other_data_and_a_second_writer_are_refused(copied_run, train, toy_corpus):
    before = contents(copied_run)
    with pytest.raises(InputError, match=r"seed=0, not 1; training.dropout=0.05, not 0.5"):
        train(seed=1, training__dropout=0.5)
    with pytest.raises(InputError, match="other training data"):
        train(data__target=toy_corpus.source)
    with filelock.FileLock(copied_run / ".lock"), pytest.raises(InputError, match="Another proc"):
        train()
    assert contents(copied_run) == before


def test_a_folder_of_other_files_and_a_file_are_refused(train, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "config.yaml").write_text("mine")
    with pytest.raises(InputError, match="is not a run"):
        train()
    with pytest.raises(InputError, match="is a file"):
        train("run/config.yaml")
    assert contents(tmp_path / "run") == {"config.yaml": b"mine"}


def test_a_moved_run_resumes_on_moved_data_with_its_own_settings(
    tiny_run, toy_corpus, tmp_path, caplog
):
    caplog.set_level("INFO", "jaxgen")
    run = shutil.copytree(tiny_run, tmp_path / "50% läuft #1 [a]?")
    forget_last_checkpoint(run)
    moved = {key: shutil.copy(path, tmp_path) for key, path in files(toy_corpus).items()}
    assert_same_run(jaxgen.train(out=run, settings=moved), tiny_run)
    assert "keeps the settings it began with" in caplog.text
    assert "training.epochs=12.0" in caplog.text


def test_new_defaults_do_not_touch_a_run_that_has_begun(copied_run, train, monkeypatch):
    monkeypatch.setattr(defaults, "_defaults", lambda *_: {"vocabulary.source_size": 9})
    before = contents(copied_run)
    assert contents(train()) == before


def test_the_folder_alone_says_where_the_data_is(copied_run, caplog):
    caplog.set_level("INFO", "jaxgen")
    jaxgen.train(out=copied_run)
    assert "is finished" in caplog.text


def test_after_a_preset_changes_the_refusal_gives_flags_that_resume(
    copied_run, toy_corpus, tmp_path, monkeypatch
):
    changed = toy_corpus.settings | {"training.epochs": 4, "validation.language": "de"}
    (tmp_path / "toy.yaml").write_text(yaml.safe_dump(changed))
    monkeypatch.setitem(configure.PRESETS, "toy", tmp_path / "toy.yaml")
    with pytest.raises(InputError) as refusal:
        jaxgen.train("toy", out=copied_run)
    flags = str(refusal.value).split("`")[1]
    assert flags == "-s training.epochs=12.0 -s validation.language=null"
    jaxgen.train("toy", out=copied_run, settings=parse_overrides(flags.split()[1::2]))


def test_a_run_stored_by_the_first_release_resumes(toy_corpus, tmp_path):
    run = shutil.copytree(RELEASED, tmp_path / "run")
    before = contents(run)
    assert contents(jaxgen.train(out=run, settings=files(toy_corpus))) == before

    # That release sealed neither file, so the run can be made one that has an epoch to go.
    for name, old, new in [
        ("config.yaml", "epochs: 12.0", "epochs: 13.0"),
        ("checkpoints/latest/252/notes/metadata", '"finished": true', '"finished": false'),
    ]:
        (run / name).write_text((run / name).read_text().replace(old, new))
    last = RunFolder(jaxgen.train(out=run, settings=files(toy_corpus))).history()[-1]
    assert last["step"] == 273
    assert last["valid_bleu"] > 90


def test_paths_in_a_file_start_from_its_folder_unless_found_here(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    for name in ("study/beside", "here", "study/both", "both"):
        Path(name).touch()
    Path("study/run.yaml").write_text(
        "data: {source: beside, target: here, valid_source: both, valid_target: ~nowhere}"
    )
    data = configure.configure("study/run.yaml").data
    found = data.source, data.target, data.valid_source, data.valid_target
    assert list(map(str, found)) == ["study/beside", "here", "both", "~nowhere"]
    assert "using both from the current folder, and not study/both" in caplog.text
    assert configure.configure("study/run.yaml", {"data.source": "flag"}).data.source == Path(
        "flag"
    )


def test_moved_files_are_read_as_they_were(copied_run):
    folder, how = RunFolder(copied_run), {"source_field": "2", "encoding": "latin-1"}
    began = configure.configure(None, {"data": {"pairs": "old.tsv", **how}})
    folder.config = lambda: began
    moved = data_settings(configure.configure(None, {"data.pairs": "new.tsv"}), folder)
    assert moved == began.data.model_copy(update={"pairs": Path("new.tsv")})


def test_saving_leaves_the_root_logger_and_the_event_loop_alone(copied_run, monkeypatch):
    latest = Checkpoints(RunFolder(copied_run), "latest")
    with monkeypatch.context() as patch, asyncio.Runner() as runner:
        patch.setattr(logging.root, "handlers", [])
        loop = runner.get_loop()
        latest.save(*latest.restore("weights"))
        assert logging.root.handlers == []
        assert asyncio.get_event_loop() is loop
