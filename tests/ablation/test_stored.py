"""Ablations stored in each format. Every later version must open them, and lose nothing."""

import shutil
from pathlib import Path

import pytest

import jaxgen
from jaxgen import InputError
from jaxgen.ablation.folder import AblationFolder
from jaxgen.generation.generator import Generator
from tests.ablation.examples import read_csv
from tests.training.runs import contents

STORED = Path(__file__).parent / "stored"
RUN = Path(__file__).parents[1] / "runs" / "stored" / "format-1" / "run"


@pytest.fixture(scope="module")
def stored_generator():
    return jaxgen.load(RUN)


@pytest.fixture
def ablate(stored_generator, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxgen.ablation.api.write_report", lambda *_: None)
    files, grid = (STORED / "test.de", STORED / "test.en"), {"width": 2, "alpha": [1, -6]}
    return lambda: jaxgen.ablate(stored_generator, *files, out=tmp_path / "out", grid=grid)


@pytest.mark.parametrize("version", range(1, AblationFolder.format_version + 1))
def test_a_stored_ablation_is_decoded_again_and_loses_nothing(
    version, ablate, tmp_path, monkeypatch
):
    stored = STORED / f"format-{version}" / "ablation"
    out = shutil.copytree(stored, tmp_path / "out")
    (out / "outputs" / "notes.txt").write_text("mine")
    monkeypatch.setattr("jaxgen.ablation.folder.__version__", "99.0")
    with monkeypatch.context() as patch:
        patch.setattr("jaxgen.ablation.jobs._DECODING_CODE", "that of 99.0")
        rows = ablate().table.rows
        patch.setattr(Generator, "hypotheses", None)
        assert ablate().table.rows == rows
    for row, before in zip(rows, read_csv(stored / "results.csv"), strict=True):
        assert row["seconds"] != float(before["seconds"])
        for key in "bleu", "chrf", "length_ratio", "mean_log_prob":
            assert row[key] == pytest.approx(float(before[key]), abs=1e-4)
    assert contents(out / "outputs").items() > contents(stored / "outputs").items()
    kept = contents(out / f"jaxgen-0.{version}.0")
    assert all(kept[name] == data for name, data in contents(stored).items() if name[0] != ".")


def test_an_edit_of_the_package_decodes_again(ablate, monkeypatch):
    before = ablate().table.rows[0]["seconds"]
    monkeypatch.setattr("jaxgen.ablation.jobs._DECODING_CODE", "edited")
    assert ablate().table.rows[0]["seconds"] != before


@pytest.mark.parametrize(
    ("version", "message"),
    [("4\n", "format version 4.*Upgrade jaxgen"), ("\0", "is damaged. Delete it")],
)
def test_a_later_format_is_refused_untouched(version, message, ablate, tmp_path):
    out = shutil.copytree(STORED / "format-2" / "ablation", tmp_path / "out")
    (out / ".searches" / "format_version").write_text(version)
    before = contents(out)
    with pytest.raises(InputError, match=message):
        ablate()
    assert contents(out) == before
