"""The models that a grid compares: runs, their checkpoints, and the trials of sweeps."""

import csv
import dataclasses
import gc
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxgen.ablation.grid import Grid, listed, plain
from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.generation import loading
from jaxgen.generation.generator import Generator
from jaxgen.runs.digest import digest
from jaxgen.runs.folder import RunFolder


@dataclass(frozen=True)
class Candidate:
    """One model of a grid, which is not loaded yet."""

    parts: tuple[loading.Run, ...]
    """Several form an ensemble."""
    values: Mapping[str, Any]
    """What tables say of it."""
    shared: Mapping[str, Any]
    """What they say of it together with its other training seeds."""

    @property
    def path(self) -> str:
        """As `load` takes it. It is empty for a model that is in memory."""
        in_memory = any(isinstance(part, Generator) for part in self.parts)
        return "" if in_memory else "|".join(map(str, self.parts))

    def load(self, options: Mapping[str, Any]) -> Generator:
        gc.collect()  # A cycle may still hold the previous model.
        options = {**options, **{k: v for k, v in self.values.items() if k == "checkpoint"}}
        first, *others = self.parts
        is_ready = isinstance(first, Generator) and not (others or options)
        generator: Any = first if is_ready else loading.load(*self.parts, **options)
        return generator.keeping_encodings()


def find_candidates(run: Any, grid: Grid) -> list[Candidate]:
    """From the argument `run` or the grid's key, each with every `checkpoint` of the grid."""
    if (run is None) == (grid.get("run") is None):
        raise InputError(
            "Name the model in one place: as the first argument, or to compare several, "
            "as run=A,B in the grid."
        )
    if run is None or isinstance(run, list | Mapping) or _is_sweep(run):
        found = _compared(grid["run"] if run is None else run)
    else:
        found = [Candidate(run if isinstance(run, tuple) else (run,), {}, {})]
    steps = dict.fromkeys(listed("checkpoint", grid.get("checkpoint")))
    choices = [{} if step is None else {"checkpoint": plain(step)} for step in steps]
    return [
        Candidate(each.parts, {**each.values, **choice}, {**each.shared, **choice})
        for each in found
        for choice in choices
    ]


def _compared(given: Any) -> list[Candidate]:
    if isinstance(given, Mapping):
        found = [each for name, runs in given.items() for each in _called(str(name), runs)]
    else:
        runs = list({_identity(run): run for run in listed("run", given)}.values())
        pairs = zip(runs, _short_names(runs), strict=True)
        found = _with_seeds_joined([each for run, name in pairs for each in _open(run, name)])
    if not found:
        raise InputError("In the grid, 'run' has no values. Give it at least one.")
    for values, count in Counter(tuple(each.values.items()) for each in found).items():
        if count > 1:
            label = " ".join(f"{key}={value}" for key, value in values)
            raise InputError(f"{count} models are called '{label}'. Name their folders one by one.")
    return found


def _called(name: str, runs: Any) -> Iterator[Candidate]:
    """Runs under one name are seeds of one model, on the user's word."""
    runs = listed("run", runs)
    for place, run in enumerate(runs, 1):
        for each in _open(run, f"{name} {place}" if len(runs) > 1 else name):
            yield dataclasses.replace(each, shared={**each.shared, "run": name})


def _open(run: Any, name: str) -> list[Candidate]:
    """A folder that is no run is refused here, before any model has decoded."""
    parts = _parts(run)
    if len(parts) == 1 and _is_sweep(parts[0]):
        return _trials(Path(str(parts[0])), name)
    parts = loading.with_members(parts)
    for part in filter(loading.is_folder, parts):
        RunFolder(str(part)).config()
    return [Candidate(parts, {"run": name}, {"run": name})]


def _parts(run: Any) -> tuple[loading.Run, ...]:
    if isinstance(run, str):
        texts = [run] if os.path.isdir(run) else run.split("|")  # noqa: PTH112  (may be no path)
        return tuple(map(os.path.expanduser, texts))
    if not isinstance(run, Path | Generator):
        raise InputError(f"run={run!r:.80} is no model. Name a folder, hf:NAME or a generator.")
    return (run,)


def _identity(run: Any) -> Any:
    return str(run) if isinstance(run, str | Path) else id(run)


def _short_names(runs: Sequence[Any]) -> list[str]:
    """Without the folders above them, if that still tells them apart."""
    whole = [f"model {n}" if isinstance(r, Generator) else str(r) for n, r in enumerate(runs, 1)]
    short = ["|".join(Path(part).name or part for part in name.split("|")) for name in whole]
    return short if len(set(short)) == len(short) else whole


def _is_sweep(run: Any) -> bool:
    return isinstance(run, str | Path) and os.path.isdir(Path(run, ".sweep"))  # noqa: PTH112


def _trials(sweep: Path, name: str) -> list[Candidate]:
    """Its table knows which trials are current, and which settings were varied."""
    table, found = sweep / "results.csv", []
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            first, *others = csv.DictReader(file, restval="")
        rows = [first, *others]
        finished = [
            (row, int(row["seed"]), Path(row["run"]).name)
            for row in rows
            if row["status"] == "finished"
        ]
    except (FileNotFoundError, ValueError, LookupError, csv.Error):
        raise InputError(
            f"{table} is missing or damaged. Run its `jaxgen sweep` command to write it."
        ) from None
    for row, seed, folder_name in finished:
        folder = RunFolder(sweep / "trials" / folder_name)
        settings = folder.config().flat().keys() - {"seed"}
        shared = {"run": name} | {k: plain(v) for k, v in row.items() if k in settings and v}
        found.append(Candidate((folder.path,), shared | {"training_seed": seed}, shared))
    if not found:
        raise InputError(f"{sweep} has no finished trial. Run its `jaxgen sweep` command to go on.")
    if left_out := len(rows) - len(found):
        log.warning("%d trials of %s are not finished, and are left out.", left_out, sweep)
    return found


def _with_seeds_joined(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Runs whose configs differ in `seed` alone get a name in common: `lstm` for `lstm-1`."""
    alike = defaultdict(list)
    for index, each in enumerate(candidates):
        is_one_run = len(each.parts) == 1 and loading.is_folder(each.parts[0])
        if is_one_run and "training_seed" not in each.values:
            recipe, seed = _recipe(RunFolder(each.path))
            alike[recipe].append((index, seed))
    joined = list(candidates)
    for runs in alike.values():
        # Two runs with one seed differ in something that the config does not show.
        if 1 < len(runs) == len({seed for _, seed in runs}):
            names = [candidates[index].values["run"] for index, _ in runs]
            stem, *others = {re.sub(r"[-_./]?(seed[-_=]?)?\d+$", "", name) for name in names}
            is_free = stem and not others and all(each.shared["run"] != stem for each in joined)
            shared = {"run": stem if is_free else ", ".join(names)}
            for index, seed in runs:
                parts, values = candidates[index].parts, candidates[index].values
                joined[index] = Candidate(parts, {**values, "training_seed": seed}, shared)
    return joined


def _recipe(folder: RunFolder) -> tuple[str, int]:
    config = folder.config()
    code = sorted(folder.path.glob("code/**/*.py"))
    is_average = (folder.path / "averaged.json").exists()
    return digest([config.decisive() | {"seed": 0}, config.data, code, is_average]), config.seed
