"""An ablation's folder: the saved searches, each setting's outputs, and the results."""

import gzip
import json
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from jaxgen import __version__, hosts
from jaxgen.ablation.searches import Decoded
from jaxgen.console import log
from jaxgen.errors import InputError, argument
from jaxgen.metrics.segments import as_line
from jaxgen.reports.table import ResultTable
from jaxgen.runs.digest import digest
from jaxgen.runs.results_folder import ResultsFolder, write_text

_WRITTEN = ("results.csv", "summary.csv", "by_length.csv", "results.tex", "report.html", "outputs")
_SUFFIX = ".json.gz"  # gzip, because its checksum shows damage


class AblationFolder(ResultsFolder):
    """Every host has all the results, and one host for each disk writes them."""

    format_version = 3

    def __init__(self, path: str | Path) -> None:
        out = argument("out")
        refusal = f"Another ablation is writing to {path}. Wait for it, or choose another {out}."
        super().__init__(path, ".searches", "lock", refusal)
        self._release = self._state / "release"
        self.is_kept_here = True

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.is_kept_here, claim = hosts.is_keeper(self.path), super().claimed()
        with ExitStack() as held:
            hosts.on_each(lambda: held.enter_context(claim) if self.is_kept_here else None)
            yield

    def load(self, keys: Sequence[str]) -> dict[str, Decoded]:
        """The searches that any host saved under these keys. A damaged one is simply done again."""
        found = self._read(keys) if self.is_kept_here else {}
        listings = hosts.gather(list(found))
        for key in keys:
            holders = [host for host, listing in enumerate(listings) if key in listing]
            if 0 < len(holders) < len(listings):
                sent = hosts.broadcast(vars(found[key]) if key in found else None, holders[0])
                if key not in found:
                    found[key] = Decoded(**sent)
                    self.save({key: found[key]})
        return found

    def _read(self, keys: Sequence[str]) -> dict[str, Decoded]:
        found = {}
        for file in self._state.glob(f"search-*/*{_SUFFIX}"):
            if (key := file.name.removesuffix(_SUFFIX)) in keys:
                with suppress(ValueError, TypeError, EOFError, zlib.error, gzip.BadGzipFile):
                    found[key] = Decoded(**json.loads(gzip.decompress(file.read_bytes())))
        return found

    def save(self, served: Mapping[str, Decoded]) -> None:
        """All the settings that one search served, or after a kill none of them."""
        if not self.is_kept_here:
            return
        draft, home = (
            self._state / f"{kind}-{digest(list(served))}" for kind in ("draft", "search")
        )
        for leftover in draft, home:
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        for key, decoded in served.items():
            packed = gzip.compress(json.dumps(vars(decoded)).encode(), compresslevel=1)
            (draft / f"{key}{_SUFFIX}").write_bytes(packed)
        draft.rename(home)

    def write_results(
        self, outputs: Mapping[str, Sequence[str]], **tables: ResultTable | None
    ) -> None:
        """`outputs` has each setting's lines, by label. Those of an earlier grid go last of all."""
        self._copy_results_of_another_release()
        names = list(map(outputs_file, outputs))
        with self._refilling("outputs", names):
            for name, lines in zip(names, outputs.values(), strict=True):
                write_text(self.path / name, "".join(f"{as_line(line)}\n" for line in lines))
            for name, table in tables.items():
                if table:
                    write_text(self.path / f"{name}.csv", table.csv())
                else:
                    (self.path / f"{name}.csv").unlink(missing_ok=True)

    def _copy_results_of_another_release(self) -> None:
        """This release may not be able to make them again."""
        release = self._release.read_text("utf-8", "replace") if self._release.exists() else ""
        if release == __version__:
            return
        home = self.path / f"jaxgen-{_file_name(release)}"
        written = [*map(self.path.joinpath, _WRITTEN), *self.path.glob("outputs/*")]
        written += self.path.glob("figures/*") if self.report.exists() else []
        for file in (files := list(filter(Path.is_file, written))):
            copy = home / file.relative_to(self.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        if files:
            log.info("The results of the earlier release are kept in %s", home)
        write_text(self._release, __version__)

    def _refuse_foreign_files(self) -> None:
        for name in _WRITTEN:
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} holds '{name}', which no ablation wrote. "
                    f"Choose another {argument('out')}, or move that away."
                )

    def _upgrade(self) -> None:
        # Format N was written by release 0.N.0.
        write_text(self._release, f"0.{self._stored_version()}.0")


def outputs_file(label: str) -> str:
    """Where a setting's outputs go, such as `outputs/beam,width=5.txt`."""
    name = label.replace(" ", ",")
    is_exact = _file_name(name) == name and "," not in label
    return f"outputs/{name}.txt" if is_exact else f"outputs/{_file_name(name)},{digest(label)}.txt"


def _file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9_.=,+-]", "_", text)[:120]
