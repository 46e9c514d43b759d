"""The examples of docs/api.md and docs/own-models.md, which make their own assertions."""

import inspect
import pkgutil
import re
import shutil
from importlib import resources
from pathlib import Path

import pytest
import yaml

import jaxgen
from jaxgen import decoding

DOCS = Path(__file__).parent.parent / "docs"
REFERENCE = (DOCS / "api.md").read_text(encoding="utf-8")
SECTIONS = {part.partition("\n")[0]: part for part in REFERENCE.split("\n## ")[1:]}
SLOW = ("Constraints", "Studies")


def run_examples(text):
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.fixture
def project(toy_corpus, tiny_run, tmp_path, monkeypatch):
    """The files that the page names. Its run is already trained, so `train` has nothing left."""
    monkeypatch.chdir(tmp_path)
    Path("de-en.yaml").write_text(yaml.safe_dump(toy_corpus.settings))
    shutil.copytree(tiny_run, "runs/de-en")


@pytest.mark.parametrize(
    "title",
    [pytest.param(title, marks=[pytest.mark.slow] * (title in SLOW)) for title in SECTIONS],
)
def test_each_section_of_the_reference_runs_alone(title, request):
    if "runs/de-en" in SECTIONS[title]:
        request.getfixturevalue("project")
    run_examples(SECTIONS[title])


@pytest.mark.contract
def test_the_adapters_examples_run():
    run_examples((DOCS / "own-models.md").read_text(encoding="utf-8"))


def test_the_reference_names_everything_public():
    names = [*decoding.__all__, *(f"jaxgen.{name}" for name in jaxgen.__all__)]
    assert [name for name in names if not re.search(rf"`{name}\b", REFERENCE)] == []


@pytest.mark.parametrize(("name", "shown"), re.findall(r"`(jaxgen[\w.]+)\((.*?)\)`", REFERENCE))
def test_the_parameters_shown_exist(name, shown):
    parameters = inspect.signature(pkgutil.resolve_name(name)).parameters
    assert set(re.findall(r"(?:^|, )\**(\w+)", shown)) <= set(parameters)


def test_type_checkers_are_told_of_the_annotations():
    assert resources.files("jaxgen").joinpath("py.typed").is_file()
