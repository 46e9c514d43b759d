"""What the folders of ablations and of sweeps share: a format version, and one writer."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from jaxgen.data.output import check_local, open_output, replacing
from jaxgen.errors import InputError, argument
from jaxgen.runs.interruptions import advice_on_stops
from jaxgen.runs.locks import sole_writer


class ResultsFolder(ABC):
    """`state` is the hidden folder inside it, which marks it as ours."""

    format_version: ClassVar[int]

    def __init__(self, path: str | Path, state: str, lock: str, refusal: str) -> None:
        check_local(path)
        self.path = path = Path(path)
        self.report = path / "report.html"
        self._state = path / state
        self._version = self._state / "format_version"
        self._lock, self._refusal = self._state / lock, refusal

    def check(self) -> None:
        """Refuses a folder that this version must not write in."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give {argument('out')} a folder.")
        if not self._state.is_dir():
            self._refuse_foreign_files()
        elif (stored := self._stored_version()) > self.format_version:
            raise InputError(
                f"{self.path} has format version {stored}, and this jaxgen reads up to version "
                f"{self.format_version}. Upgrade jaxgen, or choose another {argument('out')}."
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes this process the only writer, and brings the folder to today's format."""
        self.check()
        with advice_on_stops(self.path), sole_writer(self._lock, self._refusal):
            if self._stored_version() < self.format_version:
                self._upgrade()
                write_text(self._version, f"{self.format_version}\n")
            yield

    def write_figures(self, files: Mapping[str, bytes]) -> None:
        with self._refilling("figures", [f"figures/{name}" for name in files]):
            for name, content in files.items():
                with replacing(self.path / "figures" / name) as draft:
                    draft.write_bytes(content)

    @contextmanager
    def _refilling(self, subfolder: str, names: Collection[str]) -> Iterator[None]:
        """The block writes `names`. Then the others that were written there before are deleted."""
        listing, folder = self._state / f"{subfolder}.txt", self.path / subfolder
        earlier = listing.read_text("utf-8", "replace").split() if listing.exists() else []
        folder.mkdir(exist_ok=True)
        write_text(listing, "\n".join({*earlier, *names}))
        yield
        stale = set(earlier) - set(names)
        for file in folder.iterdir():
            if f"{subfolder}/{file.name}" in stale:
                file.unlink()
        write_text(listing, "\n".join(names))

    @abstractmethod
    def _refuse_foreign_files(self) -> None: ...

    @abstractmethod
    def _upgrade(self) -> None:
        """From an earlier format, or from nothing. It may be killed, and run again."""

    def _stored_version(self) -> int:
        try:
            return int(self._version.read_bytes())
        except FileNotFoundError:
            return 1  # Format 1 had no such file.
        except ValueError:
            raise InputError(f"{self._version} is damaged. Delete it, and run again.") from None


def write_text(path: Path, text: str) -> None:
    with open_output(path) as out:
        out.write(text)
