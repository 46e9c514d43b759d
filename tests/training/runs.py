"""Comparing run folders."""

import numpy as np

from jaxgen.runs.checkpoints import read_weights
from jaxgen.runs.folder import RunFolder


def contents(folder):
    """Every visible file's bytes."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def untimed_history(run):
    rows = RunFolder(run).history()
    return [{key: value for key, value in row.items() if "second" not in key} for row in rows]


def assert_same_run(run, other):
    """Bit for bit, but for the clock."""
    assert untimed_history(run) == untimed_history(other)
    for which in ("best", "latest"):
        np.testing.assert_equal(*(read_weights(RunFolder(one), which) for one in (run, other)))
