"""A fine-tuned run keeps its prompt, and is written as a published model."""

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError
from tests.pretrained.peer import ask
from tests.pretrained.tiny_llama import save_llama


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = save_llama(tmp_path_factory.mktemp("base"))
    (pairs := folder / "pairs.tsv").write_text("".join(f"{n}\t{n % 3}\n" for n in range(40)))
    settings = {
        "init.run": f"hf:{folder}",
        "text.template": "{source}=",
        "data.pairs": str(pairs),
        "training.epochs": 1,
    }
    return jaxgen.train(out=folder / "run", settings=settings, progress=False)


@pytest.mark.contract
def test_a_template_replaces_the_one_that_it_was_trained_with(run):
    own, other = jaxgen.load(run).source, jaxgen.load(run, template="?{source}").source
    assert own.decode(own.encode(["7"]) + other.encode(["7"])) == ["7=", "?7"]


@pytest.mark.contract
def test_the_saved_folder_scores_as_the_run_does(run, tmp_path):
    out = jaxgen.save(run, out=tmp_path / "model")
    tuned, saved, base = (
        jaxgen.load(name, template="{source}=").score(["7"], ["1"])
        for name in (run, f"hf:{out}", f"hf:{run.parent}")
    )
    assert saved == tuned != base
    assert jaxgen.load(f"hf:{out}").score(["7"], ["1"]) == tuned
    with pytest.raises(InputError, match="is in use"):
        jaxgen.save(run, out=out)


@pytest.mark.peer
def test_transformers_loads_it(run, tmp_path, peer_python):
    jaxgen.save(run, out=tmp_path / "model")
    request = {"folder": str(tmp_path), "cases": {"model": {}}, "source": "7=", "target": "1"}
    theirs = ask(peer_python, "peer_tiny.py", **request)["model"]
    logits = np.array(theirs["logits"])
    expected = logits[[0, 1], theirs["target"]] - np.logaddexp.reduce(logits, axis=1)
    assert theirs["faults"] == []
    np.testing.assert_allclose(jaxgen.load(run).score(["7"], ["1"]), expected.sum(), atol=1e-4)


def test_a_run_from_scratch_is_refused(tiny_run, tmp_path):
    with pytest.raises(InputError, match="did not begin from a published model"):
        jaxgen.save(tiny_run, out=tmp_path)
