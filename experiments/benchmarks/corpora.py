"""The benchmarks' German-English corpora, as SPLIT.source and SPLIT.ref files in a folder."""

import gzip
import random
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from jaxgen.data.export import export

HELD_OUT = 1000


def write_multi30k(folder: Path) -> None:
    for split in ("train", "validation", "test"):
        export("multi30k", folder, split)


def write_tatoeba(table: Path, folder: Path, most: int | None = None) -> None:
    """Split by English sentence, since one often comes with several German ones."""
    german = defaultdict(list)
    with (gzip.open if table.suffix == ".gz" else open)(table, "rt", encoding="utf-8") as rows:
        for row in rows:
            cells = row.rstrip("\n").split("\t")
            german[cells[0]].append(cells[1])
    shuffle = random.Random(0).shuffle
    english = list(german)
    shuffle(english)
    training = [(source, target) for target in english[2 * HELD_OUT :] for source in german[target]]
    shuffle(training)
    del training[most or len(training) :]
    held_out = [(german[target][0], target) for target in english[: 2 * HELD_OUT]]
    splits = {"train": training, "validation": held_out[:HELD_OUT], "test": held_out[HELD_OUT:]}
    for split, pairs in splits.items():
        sources, targets = zip(*pairs, strict=True)
        write_lines(folder / f"{split}.source", sources)
        write_lines(folder / f"{split}.ref", targets)


def training_flags(folder: Path) -> list[object]:
    return [
        *("--source", folder / "train.source", "--target", folder / "train.ref"),
        *("--valid-source", folder / "validation.source"),
        *("--valid-target", folder / "validation.ref"),
    ]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
