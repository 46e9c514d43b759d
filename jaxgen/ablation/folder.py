"""An ablation's folder: the saved searches, each setting's outputs, and the results."""

import csv
import gzip
import hashlib
import json
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jaxgen import __version__
from jaxgen.ablation.searches import Decoded
from jaxgen.errors import InputError
from jaxgen.reports.table import ResultTable
from jaxgen.runs.digest import digest
from jaxgen.runs.results_folder import ResultsFolder, write_text

_WRITTEN = ("results.csv", "results.tex", "report.html", "outputs")
_SUFFIX = ".json.gz"  # gzip, because its checksum shows damage
_DAMAGE = (ValueError, TypeError, EOFError, zlib.error, gzip.BadGzipFile)


class SavedSearch(NamedTuple):
    """The parts of a saved search's file name."""

    key: str
    """The fingerprint of all that decided it, the code included."""
    setting: str
    """`setting_id` of its label, which means the same in every version."""
    version: str = __version__


class AblationFolder(ResultsFolder):
    format_version = 2

    def __init__(self, path: str | Path) -> None:
        refusal = f"Another ablation is writing to {path}. Wait for it, or choose another --out."
        super().__init__(Path(path), ".searches", "lock", refusal)

    def searches(self) -> dict[Path, SavedSearch]:
        files = sorted(self._state.glob(f"search-*/*-*-*{_SUFFIX}"))
        return {f: SavedSearch(*f.name.removesuffix(_SUFFIX).split("-", 2)) for f in files}

    def save(self, served: Mapping[SavedSearch, Decoded]) -> None:
        """All the settings that one search served, or after a kill none of them."""
        draft, home = self._state / "draft", self._state / f"search-{digest(list(served))}"
        for leftover in draft, home:
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        for saved, decoded in served.items():
            packed = gzip.compress(json.dumps(vars(decoded)).encode(), compresslevel=1)
            (draft / f"{'-'.join(saved)}{_SUFFIX}").write_bytes(packed)
        draft.rename(home)

    def write_results(self, table: ResultTable, outputs: Mapping[str, Sequence[str]]) -> None:
        """`outputs` has each setting's lines, by label. Those of an earlier grid go last of all."""
        listing, folder = self._state / "outputs.txt", self.path / "outputs"
        earlier = listing.read_text("utf-8", "replace").split() if listing.exists() else []
        names = list(map(outputs_file, outputs))
        folder.mkdir(exist_ok=True)
        write_text(listing, "\n".join({*earlier, *names}))
        for name, lines in zip(names, outputs.values(), strict=True):
            write_text(self.path / name, "".join(f"{line}\n" for line in lines))
        write_text(self.path / "results.csv", table.csv())
        write_text(self.path / "results.tex", table.latex())
        stale = set(earlier) - set(names)
        for file in folder.iterdir():
            if f"outputs/{file.name}" in stale:
                file.unlink()
        write_text(listing, "\n".join(names))

    def _refuse_foreign_files(self) -> None:
        for name in _WRITTEN:
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} holds '{name}', which no ablation wrote. "
                    "Choose another --out, or move that away."
                )

    def _upgrade(self) -> None:
        """Format 1 named a search by its key alone. Its row in the table tells its setting."""
        settings = defaultdict(list)
        with (
            suppress(FileNotFoundError, KeyError, csv.Error, *_DAMAGE),
            (self.path / "results.csv").open(encoding="utf-8", newline="") as table,
        ):
            for row in csv.DictReader(table):
                lines = (self.path / row["outputs"]).read_bytes().decode().split("\n")[:-1]
                settings[digest([float(row["seconds"]), lines])].append(digest(row["outputs"]))
        for file in self._state.glob("*.json"):
            with suppress(*_DAMAGE):
                decoded = Decoded(**json.loads(file.read_bytes()))
                for setting in settings[digest([decoded.seconds, decoded.text])]:
                    self.save({SavedSearch(file.stem, setting, "format1"): decoded})


def read_search(file: Path) -> Decoded | None:
    """None for a damaged one, which is simply done again."""
    try:
        return Decoded(**json.loads(gzip.decompress(file.read_bytes())))
    except _DAMAGE:
        return None


def setting_id(label: str) -> str:
    return digest(outputs_file(label))


def outputs_file(label: str) -> str:
    """Where a setting's outputs go, such as `outputs/beam,width=5.txt`."""
    name = label.replace(" ", ",")
    safe = re.sub(r"[^a-z0-9_.=,+-]", "_", name)[:120]
    if safe != name or "," in label:
        safe += "," + hashlib.sha256(ascii(label).encode()).hexdigest()[:8]
    return f"outputs/{safe}.txt"
