import sys
import traceback

import pydantic
import pytest

from jaxgen import InputError
from jaxgen.settings import Settings
from jaxgen.user_code import is_to_blame, resolve


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_a_file_runs_once_and_again_after_an_edit(folder):
    path = folder / "my parts.py"
    path.write_text("import dataclasses\n@dataclasses.dataclass\nclass Part:\n    size: 'int' = 1")
    first = resolve("my parts.py:Part")
    assert resolve(f"{path}:Part") is first
    path.write_text(path.read_text().replace("= 1", "= 2"))
    assert (first().size, resolve("my parts.py:Part")().size) == (1, 2)


def test_files_of_one_name_are_apart_and_hide_no_module(folder):
    for name in "ab":
        (folder / name).mkdir()
        (folder / name / "json.py").write_text(f"import json\nvalue = json.dumps('{name}')")
    assert [resolve(f"{name}/json.py:value") for name in "ab"] == ['"a"', '"b"']


def test_an_error_in_a_file_beside_the_named_one_is_the_users(folder):
    (folder / "beside_mine.py").write_text("def part():\n    a, b = 1, 2, 3\n")
    (folder / "mine.py").write_text("from beside_mine import part")
    with pytest.raises(ValueError, match="too many values") as raised:
        resolve("mine.py:part")()
    assert is_to_blame(raised.value)


def test_an_error_in_a_part_of_the_library_is_not_the_users():
    with pytest.raises(FileNotFoundError) as raised:
        resolve("jaxgen.settings:read_yaml")("missing.yaml")
    assert not is_to_blame(raised.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.py", "as FILE.py:NAME or MODULE:NAME"),
        ("other.py:part", "other.py is not a file"),
        ("mine.py:pert", "Did you mean 'part'"),
        ("no_such.module:part", "no module 'no_such.module'"),
    ],
)
def test_a_wrong_name_is_refused(folder, name, message):
    (folder / "mine.py").write_text("def part(): pass")
    with pytest.raises(InputError, match=message):
        resolve(name)


def test_a_modules_own_failed_import_keeps_its_traceback(folder):
    (folder / "needs_more.py").write_text("import not_installed")
    sys.path.append(str(folder))
    with pytest.raises(ModuleNotFoundError, match="not_installed") as raised:
        resolve("needs_more:part")
    assert is_to_blame(raised.value)


def test_a_value_error_in_a_file_that_a_setting_names_keeps_its_traceback(folder):
    class Config(Settings):
        kind: str

        @pydantic.field_validator("kind")
        @classmethod
        def _exists(cls, name):
            return resolve(name) and name

    (folder / "mine.py").write_text("a, b = 1, 2, 3")
    with pytest.raises(ValueError, match="too many values") as raised:
        Config.parse({"kind": "mine.py:part"})
    assert not isinstance(raised.value, InputError)
    assert 'mine.py", line 1' in "".join(traceback.format_exception(raised.value))
