"""Each tutorial's own code blocks, run in an empty folder as a reader would run them."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIALS = Path(__file__).parent.parent / "docs" / "tutorials"
NOTEBOOK = TUTORIALS / "decoding-study.ipynb"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)


def follow(name, folder, smaller):
    """Saves each block that opens with a file's name, runs the others, and gives their output."""
    page = (TUTORIALS / name).read_text(encoding="utf-8")
    for size, small in smaller.items():
        assert size in page
        page = page.replace(size, small)
    scripts = {"bash": "", "python": ""}
    for language, code in BLOCK.findall(page):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            (folder / file[1]).write_text(code, encoding="utf-8")
        elif language != "text":
            scripts[language] += code
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "encoding": "utf-8"}
    commands = ["bash", "-ec", scripts["bash"]], [sys.executable, "-c", scripts["python"]]
    return "".join(subprocess.check_output(command, **options) for command in commands)


def notebook():
    """The decoding study, without the outputs that its page shows."""
    page = (TUTORIALS / "decoding-study.md").read_text(encoding="utf-8")
    parts = re.split(
        r"```python\n(.*?)```\n", re.sub(r"(?s)```text\n.*?```\n", "", page), flags=re.S
    )
    prose, code = (
        {"cell_type": "markdown"},
        {"cell_type": "code", "execution_count": None, "outputs": []},
    )
    cells = [
        (code if place % 2 else prose) | {"metadata": {}, "source": part.strip().splitlines(True)}
        for place, part in enumerate(parts)
    ]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_the_notebook_matches_its_page():
    assert json.loads(NOTEBOOK.read_bytes()) == notebook(), "Run: python tests/test_tutorials.py"


@pytest.mark.slow
def test_decoding_study(tmp_path):
    printed = follow("decoding-study.md", tmp_path, {"[1, 2, 3]": "[1, 2]"})
    greedy, *_, sample, mbr = (float(row["chrf"]) for row in rows(tmp_path / "study/summary.csv"))
    assert sample < min(greedy, mbr) and greedy > 80
    assert "Der Zug war heute Morgen wieder spät." in printed
    assert (tmp_path / "study/report.html").exists()


@pytest.mark.slow
def test_own_data(tmp_path):
    printed = follow("own-data.md", tmp_path, {"--epochs 8": "--epochs 1"})
    narrow, wide = rows(tmp_path / "widths/results.csv")
    assert float(wide["wer"]) < 50 and f"{float(wide['wer']):.2f}" in printed
    assert float(wide["mean_log_prob"]) > float(narrow["mean_log_prob"])
    assert r"\toprule" in (tmp_path / "widths/results.tex").read_text()


@pytest.mark.slow
def test_own_model_and_loss(tmp_path):
    printed = follow("own-model.md", tmp_path, {"epochs: 0.2": "epochs: 0.02"})
    plain, poly = rows(tmp_path / "runs/poly/summary.csv")
    assert plain["seeds"] == poly["seeds"] == "3"
    assert plain["valid_wer"] != poly["valid_wer"]
    assert re.fullmatch(r"([A-Z]+\d? ?)+", printed.splitlines()[-1])


if __name__ == "__main__":
    NOTEBOOK.write_text(json.dumps(notebook(), indent=1, ensure_ascii=False) + "\n", "utf-8")
