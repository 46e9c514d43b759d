import re
from pathlib import Path

from jaxgen.generation.decoders import DECODERS, setting_names
from jaxgen.runs.config import RunConfig


def test_our_settings_on_the_page_exist():
    page = (Path(__file__).parent.parent / "docs/other-tools.md").read_text(encoding="utf-8")
    ours = " ".join(re.findall(r"^\|(.*?)\|", page, re.MULTILINE))
    named = set(re.findall(r"`([a-z_.]+)[`=]", ours)) - {"dot", "bilinear", "additive"}
    known = {key for name in DECODERS for key in setting_names(name)}
    for kind in "lstm", "transformer":
        known.update(RunConfig.keys_allowed_with({"model.kind": kind}))
    assert len(named) > 50 and named - known == set()
