"""Hands jobs to submitit, and says when each has ended."""

import os
import shutil
import subprocess
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.studies.sweeps.folder import SweepFolder
from jaxgen.studies.sweeps.plan import Plan, listed
from jaxgen.studies.sweeps.trials import Trial, digest
from jaxgen.studies.sweeps.worker import Environment, Work

Ended = tuple[Work, Path]
"""A job's work, and its log."""

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_A_YEAR = 365 * 24 * 60  # minutes
_MOST_REQUEUES = 100
_LARGEST_ARRAY = 1000  # Slurm's own default
_OURS = ("array", "error", "job_name", "nodes", "ntasks", "ntasks_per_node", "output", "signal")


class Local:
    """One job at a time for each GPU; or with none, for the whole machine."""

    def __init__(self, plan: Plan, folder: SweepFolder) -> None:
        self._folder = folder
        gpus = _gpus()
        self.workers = plan.own.workers or len(gpus) or 1
        # submitit hides every GPU that it was not told of.
        inherited = {_VISIBLE: os.environ.get(_VISIBLE)}
        self.places: list[Environment] = [dict(inherited) for _ in range(self.workers)]
        for number, place in enumerate(self.places if gpus else ()):
            place[_VISIBLE] = ",".join(gpus[number % len(gpus) :: self.workers])
            if self.workers > len(gpus):
                place["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    def wait_for_earlier(self, trials: Sequence[Trial]) -> None:
        """Workers outlive a launcher that was killed, and still hold their devices."""
        for trial in filter(self._folder.is_running, trials):
            log.info("Waiting for an earlier worker, which has %s.", self._folder.run(trial))
            with self._folder.lock(trial):
                pass

    def run(self, works: Sequence[Work]) -> Generator[Ended, None, None]:
        executor = submitit.LocalExecutor(self._folder.logs)
        executor.update_parameters(timeout_min=_A_YEAR, stderr_to_stdout=True)
        waiting = list(works)
        running: dict[int, tuple[Work, submitit.Job]] = {}
        try:
            while waiting or running:
                for number, place in enumerate(self.places):
                    if number in running and running[number][1].done():
                        work, job = running.pop(number)
                        yield work, job.paths.stdout
                    if number not in running and waiting:
                        running[number] = waiting[0], executor.submit(waiting.pop(0), place)
                time.sleep(0.1)
        finally:
            for _, job in running.values():
                job.cancel()


class Slurm:
    """One job array. It runs on without the launcher, which finds it again by its name."""

    workers = 1

    def __init__(self, plan: Plan, folder: SweepFolder) -> None:
        if not shutil.which("sbatch"):
            raise InputError("sbatch was not found. Run this on a Slurm cluster's login node.")
        self._folder = folder
        self._name = f"jaxgen-{digest(folder.path.resolve())}"
        self._parameters = slurm_parameters(plan.slurm)

    def wait_for_earlier(self, trials: Sequence[Trial]) -> None:
        if queued := self._queued():
            log.info("Waiting for %d earlier jobs. %s", len(queued), self._how_to_stop())
            for _ in self._endings(queued):
                pass

    def run(self, works: Sequence[Work]) -> Generator[Ended, None, None]:
        executor = submitit.SlurmExecutor(self._folder.logs, max_num_timeout=_MOST_REQUEUES)
        executor.update_parameters(job_name=self._name, stderr_to_stdout=True, **self._parameters)
        jobs = []
        chosen = {k: v for k, v in os.environ.items() if k.startswith(("SLURM_CONF", "SBATCH_"))}
        try:
            # Launched from inside a job, the new jobs would inherit that one's allocation.
            with submitit.helpers.clean_env():
                os.environ.update(chosen)
                for start in range(0, len(works), _LARGEST_ARRAY):
                    part = works[start : start + _LARGEST_ARRAY]
                    jobs += executor.submit_array(part)
        except FailedJobError as error:
            cause = " ".join(str(error).splitlines()[:2])
            raise InputError(f"{cause}\nCheck the sweep's 'slurm' section.") from None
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


def slurm_parameters(section: Mapping[str, Any]) -> dict[str, Any]:
    """submitit's parameters, from sbatch's long options, `setup` and `parallel`."""
    given = {key.replace("-", "_"): value for key, value in section.items() if value is not None}
    setup = [str(line) for line in listed(given.pop("setup", []))]
    parallel = str(given.pop("parallel", 256))
    if not parallel.isdecimal() or int(parallel) < 1:
        raise InputError(f"slurm.parallel={parallel}: give the most jobs to run at once.")
    for key, value in given.items():
        if key in _OURS:
            raise InputError(f"slurm.{key} is set by the sweep itself. Leave it out.")
        if isinstance(value, list) or not str(value).isprintable():
            raise InputError(f"slurm.{key} must be one value, as sbatch would take it.")
    flags = {"true": True, "false": False}
    options = {"requeue": True} | {k: flags.get(str(v).lower(), v) for k, v in given.items()}
    return {
        "time": 60,
        "setup": setup,
        "array_parallelism": int(parallel),
        "additional_parameters": {k: v for k, v in options.items() if v is not False},
    }


def _gpus() -> list[str]:
    """Not from JAX, which would take the GPUs' memory for the launcher."""
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return []
    if (visible := os.environ.get(_VISIBLE)) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True)
    return [] if done.returncode else done.stdout.split()


EXECUTORS: dict[str, type[Local | Slurm]] = {"local": Local, "slurm": Slurm}
