"""A run's history as TensorBoard events."""

import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from jaxgen.errors import missing_extra
from jaxgen.runs.folder import RunFolder


def writer_class() -> Any:
    try:
        from tensorboard.summary import Writer
    except ImportError:
        raise missing_extra("TensorBoard", "tensorboard") from None
    return Writer


class Events:
    """Starts afresh, so that steps which a resumed run does again appear once."""

    def __init__(self, folder: RunFolder, history: Iterable[Mapping[str, Any]]) -> None:
        path = folder.path / "tensorboard"
        shutil.rmtree(path, ignore_errors=True)
        self._writer = writer_class()(str(path))
        self.add(history)

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            for name, value in row.items():
                if name != "step":
                    self._writer.add_scalar(name, value, row["step"])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
