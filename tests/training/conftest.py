import shutil

import pytest

import jaxgen


@pytest.fixture
def train(toy_corpus, tmp_path):
    def train(name="run", **changes):
        changes = {key.replace("__", "."): value for key, value in changes.items()}
        return jaxgen.train(out=tmp_path / name, settings=toy_corpus.settings | changes)

    return train


@pytest.fixture
def copied_run(tiny_run, tmp_path):
    """In the folder that `train` uses."""
    return shutil.copytree(tiny_run, tmp_path / "run")
