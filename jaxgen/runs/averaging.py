"""The mean of several checkpoints' weights, as a run of its own."""

import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxgen.console import log
from jaxgen.data.output import new_folder
from jaxgen.errors import InputError, argument
from jaxgen.runs.checkpoints import Checkpoint, Checkpoints, Which, read_checkpoint
from jaxgen.runs.folder import TRAINED_ON, RunFolder
from jaxgen.runs.tokenizers import write_files


def average(
    *runs: str | Path,
    out: str | Path,
    checkpoint: Which | Sequence[Which] = (),
    last: int | None = None,
) -> Path:
    """Average checkpoints into a run in the new folder `out`. Returns the folder.

    By default, these are the latest checkpoints that one run keeps, or the best of several runs.

    Args:
        checkpoint: What to take from each run: `best`, `latest`, a step, or a list of them.
        last: Take the last so many of each run instead.
    """
    folders = [RunFolder(run) for run in runs]
    named = [checkpoint] if isinstance(checkpoint, str | int) else list(checkpoint)
    if not folders:
        raise InputError("Name at least one run.")
    if named and last is not None:
        raise InputError(f"Give {argument('checkpoint')} or {argument('last')}, but not both.")
    _check_alike(folders)
    if len(folders) > 1 and last is None:
        named = named or ["best"]
    with new_folder(out) as draft:
        mean, taken = _mean(folders, named, last)
        _write(folders, mean, taken, draft)
    log.info("%s is the mean of steps %s.", out, ", ".join(str(one["step"]) for one in taken))
    return Path(out)


def _mean(
    folders: Sequence[RunFolder], named: Sequence[Which], last: int | None
) -> tuple[Checkpoint, list[dict]]:
    """With the run and the step of each checkpoint that went into it."""
    totals: dict[str, np.ndarray] = {}
    taken = []
    for folder in folders:
        for found in _distinct(folder, named or _last_steps(folder, last)):
            for name, array in found.items["weights"].items():
                totals[name] = totals.get(name, 0) + array.astype(np.float64)
            taken.append({"run": str(folder), "step": found.step})
    mean = {  # Counters and masks have no mean, and stay as they are in the last one.
        name: array
        if array.dtype.kind in "iub"
        else (totals[name] / len(taken)).astype(array.dtype)
        for name, array in found.items["weights"].items()
    }
    return Checkpoint(found.step, {"weights": mean}, {"finished": True}), taken


def _check_alike(folders: Sequence[RunFolder]) -> None:
    first, config = folders[0], folders[0].config()
    pieces = [side.pieces for side in first.vocabularies()]
    for other in folders[1:]:
        own = other.config()
        if own.model != config.model:
            difference = "have different models"
        elif [side.pieces for side in other.vocabularies()] != pieces:
            difference = "have different vocabularies"
        elif own.init.run is None and config.init.run is None and own.seed != config.seed:
            difference = "began from different random weights"
        else:
            continue
        raise InputError(
            f"{first} and {other} {difference}, so a mean of their weights would be noise.\n"
            "Average runs that began from one init.run, or decode with both as an ensemble."
        )


def _last_steps(folder: RunFolder, count: int | None) -> list[int]:
    if count is not None and count < 1:
        raise InputError(f"{argument('last')} must be at least 1, not {count}.")
    steps = Checkpoints(folder, "latest").steps()
    if len(steps) < (count or 2):
        raise InputError(
            f"{folder} keeps {len(steps)} of its latest checkpoints, which is fewer than "
            f"{count or 2}. To keep more, train with a higher training.keep_checkpoints."
        )
    return steps[:count][::-1]


def _distinct(folder: RunFolder, names: Sequence[Which]) -> Iterator[Checkpoint]:
    """One at a time, to spare memory. The best may be the latest too, and counts once."""
    seen = set()
    for which in names:
        found = read_checkpoint(folder, which)
        if found.step not in seen:
            seen.add(found.step)
            yield found


def _write(folders: Sequence[RunFolder], mean: Checkpoint, taken: list[dict], out: Path) -> None:
    """The run has no history, as it was not trained itself."""
    like = folders[0]
    write_files(out, like.tokenizers().files())
    for name in ("config.yaml", "run.json"):
        shutil.copyfile(like.path / name, out / name)
    if (like.path / "code").is_dir():
        shutil.copytree(like.path / "code", out / "code")
    if met := [found for one in folders if (found := one.trained_on()) is not None]:
        np.unique(np.concatenate(met)).tofile(out / TRAINED_ON)
    (out / "averaged.json").write_text(json.dumps(taken, indent=2) + "\n", "utf-8")
    Checkpoints(RunFolder(out), "latest").save(*mean)
