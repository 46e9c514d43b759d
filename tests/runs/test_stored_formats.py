"""Runs stored by released versions. Every later version must open them and decode alike."""

import json
import re
import shutil
from pathlib import Path

import pytest

import jaxgen
from jaxgen import InputError, decoding

STORED = sorted(Path(__file__).parent.glob("stored/format-*"))


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_decodes_as_it_did(folder):
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    found = jaxgen.load(folder / "run", trust_code=True).stream(list(expected), decoding.Beam())
    for (best,), (text, log_prob) in zip(found, expected.values(), strict=True):
        assert (best.text, best.log_prob) == (text, pytest.approx(log_prob, abs=1e-4))


def test_a_run_from_a_later_version_is_refused(tmp_path):
    config = shutil.copytree(STORED[-1] / "run", tmp_path / "run") / "config.yaml"
    config.write_text(re.sub(r"format_version: \d", "format_version: 4", config.read_text()))
    with pytest.raises(InputError, match=r"format version 4.*Upgrade jaxgen"):
        jaxgen.load(config.parent)
