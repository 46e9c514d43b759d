"""The public data sets that we describe ourselves: where their files are, and how they are read."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxgen.data.lines import one_line, zip_lines
from jaxgen.data.tables import Table

Record = dict[str, str | list[str]]


@dataclass(frozen=True)
class PublicData:
    url: str
    files: Mapping[str, tuple[str, ...]]  # By split.
    parse: Callable[..., Iterator[Record]]  # From a split's files.
    fields: tuple[str, str]  # The usual source and target.
    folder: str = ""  # Under JAXGEN_DATA, if it is not the data set's name.


def _multi30k(german: Path, english: Path) -> Iterator[Record]:
    for de, en in zip_lines(german, english):
        yield {"de": de, "en": en}


def _dialogsum(path: Path) -> Iterator[Record]:
    table = Table(path)
    fields = ["dialogue", *(name for name in table.names if name.startswith("summary"))]
    for line, cells in table.select(fields):
        dialogue, *summaries = (table.text(cell, line) for cell in cells)
        yield {"dialogue": dialogue, "summary": list(map(one_line, summaries))}


def _e2e(path: Path) -> Iterator[Record]:
    table = Table(path)
    rows = (
        [table.text(cell, line) for cell in cells] for line, cells in table.select(["mr", "ref"])
    )
    for record, group in itertools.groupby(rows, key=lambda row: row[0]):
        yield {"mr": record, "ref": [reference for _, reference in group]}


def _g2p(path: Path) -> Iterator[Record]:
    for _, (word, phones) in Table(path).select([1, 2], header=False):
        yield {"word": word, "phones": phones}


def _multi30k_files(pattern: str) -> dict[str, tuple[str, ...]]:
    stems = {"train": "train", "validation": "val", "test": "test_2016_flickr"}
    return {
        split: (pattern.format(stem, "de"), pattern.format(stem, "en"))
        for split, stem in stems.items()
    }


_GITHUB = "https://raw.githubusercontent.com"
_MULTI30K = f"{_GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1"
_G2P = f"{_GITHUB}/sigmorphon/2021-task1/821bcdece5a47820872215969f275004b0abe80c/data"
_G2P_LANGUAGES = {
    "low": "ady gre ice ita khm lav mlt_latn rum slv wel_sw",
    "medium": "arm_e bul dut fre geo hbs_latn hun jpn_hira kor vie_hanoi",
    "high": "eng_us",
}

CATALOG = {
    "multi30k": PublicData(
        f"{_MULTI30K}/raw", _multi30k_files("{}.{}.gz"), _multi30k, ("de", "en")
    ),
    "multi30k/tokenized": PublicData(
        f"{_MULTI30K}/tok", _multi30k_files("{}.lc.norm.tok.{}"), _multi30k, ("de", "en")
    ),
    "dialogsum": PublicData(
        f"{_GITHUB}/cylnlp/dialogsum/848cc8c05e0a04def79326539de827f1b28786a0/DialogSum_Data",
        {
            "train": ("dialogsum.train.jsonl",),
            "validation": ("dialogsum.dev.jsonl",),
            "test": ("dialogsum.test.jsonl",),
        },
        _dialogsum,
        ("dialogue", "summary"),
    ),
    "e2e": PublicData(
        f"{_GITHUB}/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264",
        {
            "train": ("trainset.csv",),
            "validation": ("devset.csv",),
            "test": ("testset_w_refs.csv",),
        },
        _e2e,
        ("mr", "ref"),
    ),
}
CATALOG |= {
    f"g2p/{language}": PublicData(
        f"{_G2P}/{level}",
        {
            "train": (f"{language}_train.tsv",),
            "validation": (f"{language}_dev.tsv",),
            "test": (f"{language}_test.tsv",),
        },
        _g2p,
        ("word", "phones"),
        folder=f"g2p/{level}",
    )
    for level, languages in _G2P_LANGUAGES.items()
    for language in languages.split()
}


def local_folder() -> Path | None:
    """The folder that is searched before anything is downloaded."""
    folder = os.environ.get("JAXGEN_DATA")
    return Path(folder).expanduser() if folder else None


def local_file(dataset: str, file: str) -> Path | None:
    """The copy of a file under JAXGEN_DATA, gzipped or not."""
    folder = local_folder()
    plain = file.removesuffix(".gz")
    own = (dataset in CATALOG and CATALOG[dataset].folder) or dataset
    candidates = [folder / own / name for name in (plain, f"{plain}.gz")] if folder else []
    return next((path for path in candidates if path.is_file()), None)
