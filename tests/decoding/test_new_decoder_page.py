import re
import runpy

import pytest

from tests.decoding import test_contract


@pytest.fixture(scope="module")
def page(pytestconfig, tmp_path_factory):
    """The page's names, once its code has run with all of its own assertions."""
    text = (pytestconfig.rootpath / "docs" / "new-decoder.md").read_text(encoding="utf-8")
    script = tmp_path_factory.mktemp("page") / "page.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
    return runpy.run_path(str(script))


def test_the_page_runs(page):
    assert page["ahead"].log_probs.item() == pytest.approx(-1.1394, abs=1e-4)


@pytest.mark.contract
def test_its_decoder_keeps_the_contract(page, monkeypatch, subtests):
    monkeypatch.setitem(test_contract.DECODERS, "lookahead", page["Lookahead"]())
    test_contract.test_contract("lookahead", "table", subtests)
