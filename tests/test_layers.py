from pathlib import Path

from importlinter.cli import lint_imports


def test_imports_point_one_way():
    config = Path(__file__).parent.parent / "pyproject.toml"
    assert lint_imports(config_filename=str(config), no_cache=True, no_logo=True) == 0
