import csv
import json
import re

from tests.toy_corpus import toy_pairs

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\"> =1+1 [red] <!-- {{ 1 }}"
_PAIRS = [*toy_pairs(24, 5), ("", ""), (f"der Hund läuft {HOSTILE}", HOSTILE)]
SOURCES, REFERENCES = map(list, zip(*_PAIRS, strict=True))
# The tiny model is nearly always right, so it takes these extremes to change its outputs.
GRID = {"width": 3, "alpha": [1, -6, 8]}


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text("utf-8"))[1])


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
