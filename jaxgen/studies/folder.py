"""An ablation's folder: the saved searches, each setting's outputs, and the results."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from jaxgen.data.lines import open_output
from jaxgen.errors import InputError
from jaxgen.runs.locks import sole_writer
from jaxgen.studies.searches import Decoded
from jaxgen.studies.table import ResultTable

_WRITTEN = ("results.csv", "results.tex", "report.html", "outputs")


class AblationFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.report = self.path / "report.html"
        self._searches = self.path / ".searches"
        self._written_outputs = self._searches / "outputs.txt"

    @contextmanager
    def claimed(self) -> Iterator["AblationFolder"]:
        """Makes this process the only writer. Files that no ablation wrote are never replaced."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        if not self._searches.is_dir():
            for name in _WRITTEN:
                if (self.path / name).exists():
                    raise InputError(
                        f"{self.path} holds '{name}', which no ablation wrote. "
                        "Choose another --out, or move that away."
                    )
        busy = f"Another ablation is writing to {self.path}. Wait for it, or choose another --out."
        with sole_writer(self._searches / "lock", busy):
            yield self

    def find(self, key: str) -> Decoded | None:
        """A search that is missing or damaged is simply done again."""
        try:
            return Decoded(**json.loads((self._searches / f"{key}.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def save(self, key: str, decoded: Decoded) -> None:
        with open_output(self._searches / f"{key}.json") as out:
            out.write(json.dumps(vars(decoded), ensure_ascii=False))

    def write_results(self, table: ResultTable, outputs: Mapping[str, Sequence[str]]) -> None:
        """`outputs` has each setting's lines, by label. Those of an earlier grid are removed."""
        folder = self.path / "outputs"
        folder.mkdir(exist_ok=True)
        earlier = self._written_outputs
        for name in earlier.read_text("utf-8").split() if earlier.exists() else ():
            (folder / Path(name).name).unlink(missing_ok=True)
        files = {earlier: "\n".join(map(outputs_file, outputs))}
        for label, lines in outputs.items():
            files[self.path / outputs_file(label)] = "".join(f"{line}\n" for line in lines)
        files |= {self.path / "results.csv": table.csv(), self.path / "results.tex": table.latex()}
        for path, text in files.items():
            with open_output(path) as out:
                out.write(text)


def outputs_file(label: str) -> str:
    """Where a setting's outputs go, such as `outputs/beam,width=5.txt`."""
    name = label.replace(" ", ",")
    safe = re.sub(r"[^a-z0-9_.=,+-]", "_", name)[:120]
    if safe != name or "," in label:
        safe += "," + hashlib.sha256(ascii(label).encode()).hexdigest()[:8]
    return f"outputs/{safe}.txt"
