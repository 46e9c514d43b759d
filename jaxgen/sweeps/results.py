"""A sweep's tables: a row for each trial, and the mean and spread over each setting's seeds."""

import html
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jaxgen.metrics import Metric
from jaxgen.reports.table import Column, ResultTable, Row, details, metric_title, printable
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.trials import Trial

RunHistory = list[dict[str, Any]]


@dataclass(frozen=True, repr=False)
class Sweep:
    """What `jaxgen.sweep` returns. Each table's `best` is by the first metric on validation."""

    trials: ResultTable
    """The rows of `results.csv`."""
    summary: ResultTable
    """The rows of `summary.csv`, one for each setting. Only finished trials count."""
    errors: dict[str, str]
    """By the failed trial's label."""
    keys: Sequence[str]
    """What the settings vary, which leaves out the seed."""
    metrics: Sequence[Metric]
    histories: Sequence[Sequence[RunHistory]]
    """For each row of `summary`, the `metrics.jsonl` of each of its trials."""
    members: Sequence[Sequence[int]]
    """For each row of `summary`, its rows of `trials`."""

    def text(self, width: float = float("inf")) -> str:
        return "\n\n".join([*(table.text(width) for table in self._tables()), *self._errors()])

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        errors = (f"<pre>{html.escape(error)}</pre>" for error in self._errors())
        return "".join([*(table._repr_html_() for table in self._tables()), *errors])

    def _tables(self) -> list[ResultTable]:
        has_seeds = any(row["seeds"] > 1 for row in self.summary.rows)
        return [self.trials, self.summary] if has_seeds else [self.trials]

    def _errors(self) -> list[str]:
        return [printable(f"{label}: {error}") for label, error in self.errors.items()]


def collect(plan: Plan, folder: SweepFolder, trials: Sequence[Trial]) -> Sweep:
    keys = list(dict.fromkeys(key for trial in trials for key in trial.values if key != "seed"))
    scored = list(filter(None, map(folder.scores, trials)))
    are_short = scored and all("valid_accuracy" in scores for scores in scored)
    second = "wer" if all("valid_wer" in scores for scores in scored) else "chrf"
    metrics = plan.metrics(("accuracy", second)) if are_short else plan.metrics()
    splits = ["valid", "test"] if plan.own.scoring.test or plan.test_files() else ["valid"]
    figures = [
        Column(f"{split}_{each.name}", f"{split} {metric_title(each.name)}", f".{each.decimals}f")
        for split in splits
        for each in metrics
    ]
    histories = [_history(folder, trial) for trial in trials]
    pairs = zip(trials, histories, strict=True)
    rows = [dict.fromkeys(keys) | _row(folder, *pair, figures) for pair in pairs]
    settings = defaultdict(list)
    for index, row in enumerate(rows):
        settings[trials[index].code, *(row[key] for key in keys)].append(index)
    means = [_mean([rows[index] for index in own], keys, figures) for own in settings.values()]

    def table(columns: list[Column], rows: list[Row]) -> ResultTable:
        deciding = {i: x for i, row in enumerate(rows) if (x := row[figures[0].key]) is not None}
        choose = max if metrics[0].higher_is_better else min
        best = choose(deciding, key=deciding.__getitem__, default=None)
        return ResultTable([*_naming(keys), *columns, _VERSION], rows, best)

    of_trials = [Column("seed", "seed"), Column("status", "status"), *figures, *_PROGRESS]
    of_settings = [Column("seeds", "seeds", "d", "Finished trials that the means are over.")]
    of_settings += [replace(column, meaning=_MEAN) for column in figures]
    return Sweep(
        table(of_trials, rows),
        table(of_settings, means),
        {t.label: row["error"] for t, row in zip(trials, rows, strict=True) if row["error"]},
        keys,
        metrics,
        [[histories[index] for index in own] for own in settings.values()],
        list(settings.values()),
    )


def possible_columns(plan: Plan, so_far: Sweep) -> list[str]:
    """The summary's keys. Which of the default metrics it gets, only finished trials show."""
    keys = [column.key for column in so_far.summary.columns]
    usual = () if plan.own.scoring.metrics else ("bleu", "chrf", "accuracy", "wer")
    return [*keys, *(f"{split}_{name}" for split in ("valid", "test") for name in usual)]


_MEAN = "The mean over seeds, and their sample standard deviation."
_VERSION = Column("version", "version", "s", "Of the jaxgen that trained it.", detail=True)
_PROGRESS = details(
    Column("valid_loss", "valid loss", ".3f", "The lowest negative log-likelihood per token."),
    Column("epochs", "epochs", ".3g", "How far training has come."),
    Column("seconds", "seconds", ".0f", "Of training. Trials in a pack share theirs."),
)


def _naming(keys: Sequence[str]) -> list[Column]:
    """A key is headed by its last part, unless another key ends likewise."""
    endings = [key.rpartition(".")[2] for key in keys]
    return [
        Column(key, ending if endings.count(ending) == 1 else key, meaning=key)
        for key, ending in zip(keys, endings, strict=True)
    ]


def _history(folder: SweepFolder, trial: Trial) -> RunHistory:
    try:
        return folder.run(trial).history()
    except ValueError:  # A worker is in the middle of a line, or died there.
        return []


def _row(folder: SweepFolder, trial: Trial, history: RunHistory, figures: Sequence[Column]) -> Row:
    status, scores, error = folder.state(trial)
    last = history[-1] if history else {}
    return {
        **trial.values,
        "seed": trial.config.seed,
        "status": status,
        **{column.key: (scores or {}).get(column.key) for column in figures},
        "valid_loss": min((r["valid_loss"] for r in history if "valid_loss" in r), default=None),
        "epochs": last.get("epoch"),
        "seconds": last.get("seconds"),
        "version": folder.version(trial),
        "run": str(folder.run(trial).path.relative_to(folder.path)),
        "error": error,
    }


def _mean(rows: Sequence[Row], keys: Sequence[str], figures: Sequence[Column]) -> Row:
    finished = [row for row in rows if row["status"] == "finished"]
    mean: Row = {key: rows[0][key] for key in keys} | {"seeds": len(finished)}
    for column in figures:
        scores = [row[column.key] for row in finished]
        mean[column.key] = statistics.fmean(scores) if scores else None
        mean[f"{column.key}_std"] = statistics.stdev(scores) if len(scores) > 1 else None
    return mean | {"version": ", ".join(sorted({row["version"] for row in finished}))}
