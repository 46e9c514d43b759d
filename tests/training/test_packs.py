import shutil
from collections import Counter

import jax
import numpy as np
import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.decoding import platforms
from jaxgen.runs import checkpoint_format
from jaxgen.runs.checkpoints import Checkpoints
from jaxgen.runs.folder import RunFolder
from jaxgen.training import pack
from jaxgen.training.api import train_together
from jaxgen.training.configure import configure
from tests.training.runs import assert_same_run, contents
from tests.training.spread import SHORT, assert_close_run, forget_last_checkpoint

MEMBERS = [
    {"seed": 0},
    {"seed": 1, "training.learning_rate": 0.01, "training.dropout": 0.3},
    {"seed": 1, "training.label_smoothing": 0, "training.clip_norm": 0.1},
]


@pytest.fixture(scope="module")
def train(toy_corpus):
    def train(folder, members=MEMBERS, **options):
        configs = [configure(None, toy_corpus.settings | SHORT | each) for each in members]
        outs = [folder / str(index) for index in range(len(members))]
        return outs, train_together(configs, outs, progress=False, **options)

    return train


@pytest.fixture(scope="module")
def packed(train, tmp_path_factory):
    runs, errors = train(tmp_path_factory.mktemp("pack"))
    assert errors == [None] * 3
    return runs


def test_a_packed_run_matches_the_same_run_alone(packed, toy_corpus, tmp_path):
    for index, (run, member) in enumerate(zip(packed, MEMBERS, strict=True)):
        settings = toy_corpus.settings | SHORT | member
        assert_close_run(run, jaxgen.train(out=tmp_path / str(index), settings=settings))
    assert len({RunFolder(run).history()[-1]["valid_loss"] for run in packed}) == 3


def test_a_pack_whose_runs_were_saved_at_different_steps_ends_as_if_unbroken(
    packed, train, tmp_path
):
    shutil.copytree(packed[0].parent, tmp_path / "pack")
    forget_last_checkpoint(tmp_path / "pack" / "1")
    shutil.rmtree(tmp_path / "pack" / "2")
    for resumed, unbroken in zip(train(tmp_path / "pack")[0], packed, strict=True):
        assert_same_run(resumed, unbroken)


def test_a_run_that_diverges_leaves_its_pack_mates_as_they_were(packed, train, tmp_path):
    runs, errors = train(tmp_path, [MEMBERS[0], {"training.learning_rate": 1e30}, MEMBERS[2]])
    assert [error is None for error in errors] == [True, False, True]
    assert "no longer a number" in str(errors[1])
    assert not Checkpoints(RunFolder(runs[1]), "latest").steps()
    assert_same_run(runs[2], packed[2])


def kept(run):
    return [Checkpoints(RunFolder(run), which).steps() for which in ("best", "latest")]


@pytest.mark.contract
def test_saves_that_wait_leave_the_same_checkpoints_for_fewer_writes(train, tmp_path, monkeypatch):
    written, write = [], checkpoint_format.write
    monkeypatch.setattr(checkpoint_format, "write", lambda *given: written.append(write(*given)))
    often = [{"validation.every": 0.25, "training.keep_checkpoints": 3}]
    monkeypatch.setattr(pack, "_SAVING_SHARE", 0)
    [waiting], _ = train(tmp_path / "waiting", often)
    assert len(written) == 2 + 3
    monkeypatch.setattr(pack, "_WAITING_BYTES", 0)
    [eager], _ = train(tmp_path / "eager", often)
    assert len(written) > 5 + 9
    assert kept(waiting) == kept(eager) == [kept(eager)[0], [42, 40, 35]]
    assert_same_run(waiting, eager)


def test_ctrl_c_saves_the_validations_that_wait(train, tmp_path, monkeypatch):
    def interrupted(*_):
        yield from [0.3] * 25
        raise KeyboardInterrupt

    monkeypatch.setattr(pack, "_SAVING_SHARE", 0)
    monkeypatch.setattr("jaxgen.training.loop.schedule", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, MEMBERS[:1])
    assert kept(tmp_path / "0") == [[21], [21]]


@pytest.mark.slow
def test_on_an_accelerators_schedule_each_program_compiles_once(packed, train, tmp_path):
    compiled = Counter()

    def count(event, _, fun_name="", **__):
        compiled[fun_name] += event.endswith("backend_compile_duration")

    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        with platforms.using(platforms.ACCELERATOR):
            runs, _ = train(tmp_path)
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    names = "gradients", "_update", "_summed_losses", "_decode"
    assert [compiled[f"jit({name})"] for name in names] == [1] * 4
    for run, expected in zip(runs, packed, strict=True):
        assert_close_run(run, expected)


def test_runs_that_differ_in_more_than_seeds_and_rates_are_refused(train, tmp_path):
    with pytest.raises(InputError, match=r"model.layers=1 and model.layers=2 cannot train as one"):
        train(tmp_path, [{}, {"model.layers": 2}])
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_tensorboard_gets_each_step_once_after_a_resume(train, tmp_path):
    loader = pytest.importorskip("tensorboard.backend.event_processing.event_file_loader")
    [run], _ = train(tmp_path, MEMBERS[:1], tensorboard=True)
    forget_last_checkpoint(run)
    train(tmp_path, MEMBERS[:1], tensorboard=True)
    [file] = (run / "tensorboard").iterdir()
    logged = [
        (event.step, value.tensor.float_val[0])
        for event in loader.EventFileLoader(str(file)).Load()
        for value in event.summary.value
        if value.tag == "train_loss"
    ]
    expected = [(row["step"], row["train_loss"]) for row in RunFolder(run).history()]
    np.testing.assert_allclose(logged, expected, rtol=1e-6)


def test_an_ensemble_trains_as_a_pack_and_decodes_as_its_members(packed, toy_corpus, tmp_path):
    settings = toy_corpus.settings | SHORT | {"training.ensemble": 3}
    out = jaxgen.train(out=tmp_path / "ensemble", settings=settings)
    members = [out / f"member-{number}" for number in (1, 2, 3)]
    assert [RunFolder(member).config().seed for member in members] == [0, 1, 2]
    assert_same_run(members[0], packed[0])
    whole, parts = jaxgen.load(out).model, jaxgen.load(*members).model
    np.testing.assert_equal(*jax.device_get([jax.tree.leaves(whole), jax.tree.leaves(parts)]))

    before = contents(out)
    jaxgen.train(out=out)
    with pytest.raises(InputError, match="is an ensemble of 3"):
        jaxgen.train(out=out, settings={"training.ensemble": 2})
    with pytest.raises(InputError, match=r"training\.ensemble"):
        jaxgen.train(out=packed[0], settings=settings)
    with pytest.raises(InputError, match="Name one of its runs"):
        jaxgen.train(out=tmp_path / "child", settings=toy_corpus.settings | {"init.run": out})
    assert contents(out) == before
