"""Damaged runs and full disks. Each gives the right result, or two lines that say what to do."""

import errno
import itertools
import os
import pkgutil
import random
import shutil

import numpy as np
import pytest
from orbax.checkpoint import Checkpointer

import jaxgen
from jaxgen import InputError
from jaxgen.runs.checkpoints import Checkpoints, read_weights
from jaxgen.runs.folder import RunFolder
from jaxgen.training import loop
from tests.training.runs import assert_same_run, contents
from tests.training.spread import forget_last_checkpoint


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    path.write_bytes(b"")


def flip(path, place=None):
    data = bytearray(path.read_bytes() or b"\0")
    data[len(data) // 2 if place is None else place] ^= 1
    path.write_bytes(data)


DAMAGES = [truncate, empty, flip, os.remove]


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def fill_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_to_any_file_of_a_checkpoint_is_harmless_or_noticed(copied_run, damage, capfd):
    latest = Checkpoints(RunFolder(copied_run), "latest")
    newest = latest.restore("weights", "optimizer")
    steps = set()
    for path in files_in(latest.path / str(newest.step)):
        whole = path.read_bytes()
        damage(path)
        found = latest.restore("weights", "optimizer", warn=False)
        if found.step == newest.step:
            np.testing.assert_equal(found, newest)
        steps.add(found.step)
        path.write_bytes(whole)
    assert latest.steps()[1] in steps
    assert capfd.readouterr() == ("", "")


def test_a_changed_figure_in_a_checkpoints_notes_is_noticed(copied_run):
    latest = Checkpoints(RunFolder(copied_run), "latest")
    notes = latest.path / str(latest.steps()[0]) / "notes" / "metadata"
    notes.write_text(notes.read_text().replace('"step": 10,', '"step": 11,'))
    assert latest.restore().step == latest.steps()[1]


def test_training_redoes_a_damaged_checkpoint(copied_run, tiny_run, train, caplog):
    latest = Checkpoints(RunFolder(copied_run), "latest")
    for path in (latest.path / str(latest.steps()[0]) / "weights").rglob("d/*"):
        flip(path)
    assert_same_run(train(), tiny_run)
    assert caplog.text.count("in place of the damaged") == 1


def test_damaged_best_weights_come_from_the_latest_at_that_step(copied_run, tiny_run, caplog):
    best, latest = (Checkpoints(RunFolder(copied_run), which) for which in ("best", "latest"))
    step = best.steps()[0]
    assert step in latest.steps()
    shutil.rmtree(best.path / str(step) / "weights")
    np.testing.assert_equal(read_weights(RunFolder(copied_run)), read_weights(RunFolder(tiny_run)))
    assert f"in place of the damaged {best.path / str(step)}" in caplog.text


def test_a_run_with_no_whole_checkpoint_is_refused_and_kept(copied_run, train):
    for path in copied_run.glob("checkpoints/*/*/weights/manifest.ocdbt"):
        truncate(path)
    before = contents(copied_run)
    with pytest.raises(InputError, match=r"latest is damaged.*\n.*to train afresh"):
        train()
    with pytest.raises(InputError, match=r"best is damaged.*\n.*to use the latest"):
        jaxgen.load(copied_run)
    assert contents(copied_run) == before


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["config.yaml", "run.json", "source.model", "target.model"])
def test_a_damaged_file_is_named_and_nothing_is_written(copied_run, train, name, damage):
    forget_last_checkpoint(copied_run)
    damage(copied_run / name)
    before = contents(copied_run)
    for command in (train, lambda: jaxgen.load(copied_run)):
        with pytest.raises(InputError, match=name) as refusal:
            command()
        assert len(str(refusal.value).splitlines()) <= 2
    assert contents(copied_run) == before


def test_no_flipped_bit_in_the_config_changes_a_run(copied_run):
    folder, path = RunFolder(copied_run), copied_run / "config.yaml"
    whole, expected = path.read_bytes(), folder.config().decisive()
    refused = 0
    for place in random.Random(0).sample(range(len(whole)), 60):
        flip(path, place)
        try:
            assert folder.config().decisive() == expected
        except InputError:
            refused += 1
        path.write_bytes(whole)
    assert refused > 20


def test_an_edited_config_is_told_what_to_put_back(copied_run):
    path = copied_run / "config.yaml"
    path.write_text(path.read_text().replace("attention: bilinear", "attention: dot"))
    with pytest.raises(InputError, match=r"began with model\.attention=bilinear"):
        jaxgen.load(copied_run)


def test_a_torn_history_is_read_and_mended(copied_run, tiny_run, train):
    path = copied_run / "metrics.jsonl"
    os.truncate(path, path.stat().st_size - 9)
    assert RunFolder(copied_run).history() == RunFolder(tiny_run).history()[:-1]
    flip(path, 0)
    with pytest.raises(InputError, match=r"metrics\.jsonl is damaged"):
        RunFolder(copied_run).history()
    assert contents(train()) == contents(tiny_run)


def test_damaged_tokens_are_made_again(copied_run, tiny_run, train, monkeypatch):
    forget_last_checkpoint(copied_run)
    with monkeypatch.context() as patch, pytest.raises(InputError):
        patch.setattr(loop, "run", fill_disk)
        train()
    [ids] = copied_run.glob(".tokens/*/ids.int32")
    ids.write_bytes(bytes(ids.stat().st_size))
    assert_same_run(train(), tiny_run)


def test_a_failed_save_keeps_the_checkpoint_that_it_was_to_replace(copied_run, monkeypatch):
    best = Checkpoints(RunFolder(copied_run), "best")
    before = contents(copied_run)
    monkeypatch.setattr(Checkpointer, "_save_step_metadata", fill_disk)
    with pytest.raises(InputError, match="the disk is full"):
        best.save(*best.restore("weights"))
    assert contents(copied_run) == before


def test_a_disk_that_fills_at_one_write_after_another(train, tiny_run, monkeypatch):
    """Each attempt meets a full disk at the next of these calls, and so gets a little further."""
    calls = [
        ("jaxgen.data.spool.Spool.__init__", 0),
        ("pathlib.Path.write_bytes", 1),
        ("jaxgen.data.tokens.TokenCache.write", 0),
        *(("os.fsync", count) for count in range(4)),
        ("jaxgen.runs.folder.RunFolder.append_history", 1),
        ("orbax.checkpoint.Checkpointer._save_step_metadata", 2),
    ]
    for name, count in calls:
        with monkeypatch.context() as patch:
            patch.setattr(name, failing_after(count, pkgutil.resolve_name(name)))
            with pytest.raises(InputError, match=r"the disk is full\.\n.*same command to resume"):
                train()
    assert_same_run(train(), tiny_run)


def failing_after(count, function):
    calls = itertools.count()
    return lambda *given, **options: (function if next(calls) < count else fill_disk)(
        *given, **options
    )
