"""Runs the jobs of a sweep or an ablation on Slurm, through submitit."""

import contextlib
import importlib
import io
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# As it is first imported, submitit would configure logging, which closes the caller's handlers.
if "SUBMITIT_LOG_LEVEL" not in os.environ:
    os.environ["SUBMITIT_LOG_LEVEL"] = "NOCONFIG"
    importlib.import_module("submitit")
    del os.environ["SUBMITIT_LOG_LEVEL"]

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.runs.digest import digest

EXECUTORS = "local", "slurm"
_A_YEAR = 365 * 24 * 60  # minutes
_MOST_TIMEOUTS = 100
_LARGEST_ARRAY = 1000  # Slurm's own default
_OURS = ("array", "error", "job_name", "nodes", "ntasks", "ntasks_per_node", "output", "signal")
# With these, submitit would find no job's number in sbatch's answer, or squeue no job.
_HIDING = ("clusters", "parsable", "quiet", "test_only")
# Variables that the user chose. sbatch lets its own overrule a script, so ours are not among them.
_CHOSEN = re.compile(
    r"SLURM_CONF|SUBMITIT_PREEMPT_SIGNAL|SBATCH_(?!ARRAY_INX|ERROR|JOB_NAME|OUTPUT|SIGNAL)"
)


class Slurm:
    """One job array. It runs on without the launcher, which finds it again by its name."""

    workers = 1

    def __init__(self, folder: Path, section: Mapping[str, Any]) -> None:
        for program in ("sbatch", "srun", "squeue"):
            if not shutil.which(program):
                raise InputError(f"{program} was not found. Run this on a Slurm login node.")
        if "%" in str(folder):
            raise InputError(f"Slurm reads the % in {folder} as a pattern. Rename the folder.")
        self._logs = folder / "logs"
        self._name = f"jaxgen-{digest(str(folder.resolve()))}"
        self._parameters = slurm_parameters(section)

    def wait_for_earlier(self) -> None:
        if queued := self._queued():
            log.info("Waiting for %d earlier jobs. %s", len(queued), self._how_to_stop())
            for _ in self._endings(queued):
                pass

    def run[Work: Callable[[], None]](
        self, works: Sequence[Work]
    ) -> Generator[tuple[Work, Path], None, None]:
        """Each work with its log, as its job ends."""
        executor = submitit.SlurmExecutor(self._logs, max_num_timeout=_MOST_TIMEOUTS)
        executor.update_parameters(job_name=self._name, stderr_to_stdout=True, **self._parameters)
        jobs = []
        chosen = {k: v for k, v in os.environ.items() if _CHOSEN.match(k)}
        try:
            # Launched from inside a job, the new jobs would inherit that one's allocation.
            # submitit prints sbatch's complaint, as well as raising it.
            with submitit.helpers.clean_env(), contextlib.redirect_stderr(io.StringIO()):
                os.environ.update(chosen | job_environment())
                for start in range(0, len(works), _LARGEST_ARRAY):
                    part = works[start : start + _LARGEST_ARRAY]
                    jobs += executor.submit_array(part)
        except (FailedJobError, FailedSubmissionError) as error:
            cause = " ".join(str(error).splitlines()[:2])
            raise InputError(f"{cause}\nCheck the options that you gave Slurm.") from None
        log.info("Submitted %d jobs. %s", len(jobs), self._how_to_stop())
        by_id = {
            job.job_id: (work, job.paths.stdout) for work, job in zip(works, jobs, strict=True)
        }
        for job_id in self._endings(set(by_id)):
            yield by_id[job_id]

    def _endings(self, ids: set[str]) -> Iterator[str]:
        """Asks less and less often, to spare the controller."""
        pause = 1.0
        while ids:
            time.sleep(pause)
            pause = min(1.1 * pause, 30)
            try:
                queued = self._queued()
            except InputError as error:
                log.warning("%s Trying again.", error)
                continue
            yield from sorted(ids - queued)
            ids = ids & queued

    def _queued(self) -> set[str]:
        """From squeue, since submitit's sacct needs an accounting database."""
        command = ["squeue", "--all", "--array", "--noheader", "--format=%i", "--name", self._name]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"squeue failed: {' '.join(done.stderr.split())}.")
        return set(done.stdout.split())

    def _how_to_stop(self) -> str:
        return f"They go on if you leave. To stop them: scancel --name {self._name}"


def job_environment() -> dict[str, str]:
    """Objects that a script imported from beside itself must be found by its jobs too."""
    paths = sys.path[0], os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def slurm_parameters(section: Mapping[str, Any]) -> dict[str, Any]:
    """submitit's parameters, from sbatch's long options, `setup` and `parallel`."""
    given = {key.replace("-", "_"): value for key, value in section.items() if value is not None}
    setup = given.pop("setup", [])
    setup = list(map(str, setup if isinstance(setup, list | tuple) else [setup]))
    parallel = str(given.pop("parallel", 256))
    if not parallel.isdecimal() or int(parallel) < 1:
        raise InputError(f"slurm.parallel={parallel}: give the most jobs to run at once.")
    for key, value in given.items():
        if key in _OURS:
            raise InputError(f"slurm.{key} is set by jaxgen itself. Leave it out.")
        if key in _HIDING:
            raise InputError(f"slurm.{key} would hide the jobs from jaxgen. Leave it out.")
        if isinstance(value, list) or not str(value).isprintable():
            raise InputError(f"slurm.{key} must be one value, as sbatch would take it.")
    flags = {"true": True, "false": False}
    options = {"requeue": True} | {k: flags.get(str(v).lower(), v) for k, v in given.items()}
    cpus = given.get("cpus_per_task")
    return {
        # submitit tells a timeout from a preemption by this. Slurm gets the user's own spelling.
        "time": _minutes(str(given.get("time", 60))),
        "wckey": None,  # submitit's default is refused by a cluster that enforces them.
        "srun_args": [f"--cpus-per-task={cpus}"] if cpus else [],  # Some sruns do not inherit it.
        "setup": setup,
        "array_parallelism": int(parallel),
        "additional_parameters": {k: v for k, v in options.items() if v is not False},
    }


def _minutes(limit: str) -> int:
    """From M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Other text is no limit, or sbatch refuses it."""
    if not re.fullmatch(r"(\d{1,9}-)?\d{1,9}(:\d{1,9}){0,2}", limit):
        return _A_YEAR
    parts = list(map(int, re.split("[-:]", limit)))
    units = (1440, 60, 1) if "-" in limit else (60, 1) if len(parts) == 3 else (1,)
    return sum(part * unit for part, unit in zip(parts, units, strict=False))
