import subprocess
import sys
from pathlib import Path


def test_imports_point_one_way():
    # In a process of its own, because import-linter switches off every logger that exists.
    lint = "from importlinter import cli; raise SystemExit(cli.lint_imports(no_cache=True))"
    root = Path(__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", lint], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
