import csv
import json
import re

import pytest

from tests.toy_corpus import toy_pairs

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\"> =1+1 [red] <!-- {{ 1 }}"
_PAIRS = [*toy_pairs(24, 5), ("", ""), (f"der Hund läuft {HOSTILE}", HOSTILE)]
SOURCES, REFERENCES = map(list, zip(*_PAIRS, strict=True))
# The tiny model is nearly always right, so it takes these extremes to change its outputs.
METRICS = ["bleu", "chrf"]
GRID = {"width": 3, "alpha": [1, -6, 8]}


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text("utf-8"))[1])


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def assert_same_rows(table, stored):
    """Later versions may add columns."""

    def parsed(cell):
        try:
            return pytest.approx(float(cell), abs=1e-4)
        except ValueError:
            return cell

    for row, expected in zip(table.rows, read_csv(stored), strict=True):
        found = {key: "" if row[key] is None else row[key] for key in expected}
        assert found == {key: parsed(cell) for key, cell in expected.items()}
