"""Comparing runs that were spread over packs, devices or hosts, and so round differently."""

import shutil

import numpy as np
import pytest

from jaxgen.runs.checkpoints import Checkpoints, read_weights
from jaxgen.runs.folder import RunFolder
from tests.training.runs import untimed_history

SHORT = {"training.epochs": 2, "validation.every": 1}


def assert_close_run(run, other):
    for row, expected in zip(untimed_history(run), untimed_history(other), strict=True):
        assert row == pytest.approx(expected, rel=1e-4)
    found, expected = (read_weights(RunFolder(one), "latest") for one in (run, other))
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-3)


def forget_last_checkpoint(run):
    """Leaves the run as a kill just before its last save would."""
    latest = Checkpoints(RunFolder(run), "latest")
    shutil.rmtree(latest.path / str(latest.steps()[0]))
