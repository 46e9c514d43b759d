"""`jaxgen sweep`: train, decode and score every trial that is not finished, and report."""

import re
from collections.abc import Mapping, Sequence
from contextlib import chdir, closing
from pathlib import Path
from typing import Any, Literal

from jaxgen.console import log, progress_bar
from jaxgen.errors import unknown_name
from jaxgen.models.settings import UserModelSettings
from jaxgen.reports.table import column_keys, printable
from jaxgen.runs import code
from jaxgen.runs.digest import digest, named_files
from jaxgen.slurm import EXECUTORS, Slurm, slurm_parameters
from jaxgen.sweeps import scoring
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.local import Local
from jaxgen.sweeps.plan import Plan, listed
from jaxgen.sweeps.results import Sweep, collect, possible_columns
from jaxgen.sweeps.trials import Trial, existing, expand, packs
from jaxgen.sweeps.worker import Work
from jaxgen.training.tensorboard import writer_class


def sweep(
    plan: str | Path | Mapping[str, Any],
    *,
    out: str | Path,
    executor: Literal["local", "slurm"] = "local",
    settings: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    latex_columns: Sequence[str] = (),
) -> Sweep:
    """Runs a sweep in `out`, or goes on with it. A trial that fails is a row, not an exception.

    Args:
        plan: A YAML file, or a dictionary with the same keys.
        settings: Changes to it, such as `{"seeds": [1, 2], "slurm.partition": "gpu"}`.
        dry_run: Only check the trials, and give their status. Nothing is written.
        latex_columns: The keys that `summary.tex` shows. By default the scores that fit a page.
    """
    if executor not in EXECUTORS:
        raise unknown_name("executor", executor, EXECUTORS)
    read = Plan.read(plan, settings or {})
    folder = SweepFolder(out, _scoring_digest(read))
    folder.check()
    trials = expand(read, folder.presets())
    if outdated := folder.find(trials, read.own.keep_trials):
        log.info(
            "%d trials were trained before an edit to the code, and get new ones beside them. "
            "To keep them instead, set keep_trials=true.",
            outdated,
        )
    if latex_columns:
        column_keys(latex_columns, possible_columns(read, collect(read, folder, trials)))
    if dry_run or not all(map(folder.scores, trials)):
        _check(read, trials)
    if dry_run:
        log.info("The sweep has %s.", _count(packs(trials, read.own.pack)))
        return collect(read, folder, trials)

    from jaxgen.sweeps.report import write_report  # Only now is matplotlib needed.

    runner = Slurm(folder.path, read.slurm) if executor == "slurm" else Local(read, folder, trials)
    with folder.claimed():
        folder.adopt(trials)
        if not all(map(folder.scores, trials)):
            runner.wait_for_earlier()
            _run(read, folder, trials, runner)
        result = collect(read, folder, trials)
        heading = "" if isinstance(plan, Mapping) else Path(plan).name
        write_report(result, folder, heading, latex_columns)
    done = len(trials) - len(result.errors)
    log.info("%d of %d trials are finished. See %s", done, len(trials), folder.report)
    return result


def _scoring_digest(plan: Plan) -> str:
    chosen, own = plan.metrics(), plan.own.scoring
    files = list(map(existing, plan.test_files()))
    with chdir(plan.home):
        files += map(Path.absolute, named_files(plan.decoding | plan.metric_options))
        names = (name for value in plan.decoding.values() for name in _code_names(value))
        users_code: list[Any] = list(map(code.source_of, names))
    users_code += [metric.identity for metric in chosen if metric.identity]
    # Left out where they are not set, as in earlier formats.
    later: list[Any] = [own.max_tokens, own.truncate] if own.max_tokens or own.truncate else []
    later += filter(None, [users_code, own.table])
    titles = [metric.name for metric in chosen]
    return digest([plan.decoding, titles, plan.metric_options, own.test, files, *later])


def _code_names(value: Any) -> list[str]:
    """`processors` may list several."""
    parts = [value, *re.split(r"\s*[,|]\s*", value)] if isinstance(value, str) else listed(value)
    return [part for part in parts if isinstance(part, str) and code.split(part)]


def _check(plan: Plan, trials: Sequence[Trial]) -> None:
    slurm_parameters(plan.slurm)
    if plan.own.tensorboard:
        writer_class()
    for config in {(t.config.data, t.config.lengths): t.config for t in trials}.values():
        scoring.check(plan, config)
    for trial in trials:
        if isinstance(trial.config.model, UserModelSettings):
            from jaxgen.runs.trained import user_model  # Only now is Flax needed.

            trial.remember_objects()
            user_model(trial.config.model)


def _run(plan: Plan, folder: SweepFolder, trials: Sequence[Trial], runner: Local | Slurm) -> None:
    works = []
    # Packs are made of all the trials, so that a trial resumes in the pack that it began in.
    for pack in packs(trials, plan.own.pack, runner.workers):
        if waiting := [trial for trial in pack if not folder.scores(trial)]:
            works.append(Work(plan, folder.only(waiting), waiting))
            for trial in waiting:
                folder.clear_error(trial)
    left = sum(len(work.trials) for work in works)
    if not left:
        return
    log.info("Running %s. See the logs in %s", _count([w.trials for w in works]), folder.logs)
    with (
        progress_bar("Trials", len(trials), len(trials) - left) as advance,
        closing(runner.run(works)) as endings,
    ):
        for work, job_log in endings:
            for trial in work.trials:
                if not folder.scores(trial) and not folder.has_failed(trial):
                    folder.fail(
                        trial, f"Its worker was stopped. Run again to resume. See {job_log}"
                    )
                log.info("%s: %s", printable(trial.label), folder.state(trial).status)
            advance(len(work.trials))


def _count(groups: Sequence[Sequence[Trial]]) -> str:
    counts = {"trial": sum(map(len, groups)), "pack": len(groups)}
    return " in ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
