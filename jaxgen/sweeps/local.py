"""Runs a sweep's jobs on this machine, each in a process of its own.

Not through submitit's local executor: it hides the GPUs, and stops a job with SIGINT, which a
process started in the background ignores.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

import cloudpickle

from jaxgen.console import log
from jaxgen.slurm import job_environment
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.trials import Trial
from jaxgen.sweeps.worker import Ended, Work

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_WORKER = "import pickle, sys; pickle.load(sys.stdin.buffer)()"


class Local:
    """One job at a time for each GPU; or with none, for the whole machine."""

    def __init__(self, plan: Plan, folder: SweepFolder, trials: Sequence[Trial]) -> None:
        self._folder, self._trials = folder, trials
        gpus = _gpus()
        self.workers = plan.own.workers or len(gpus) or 1
        self.places: list[dict[str, str]] = [{} for _ in range(self.workers)]
        for number, place in enumerate(self.places if gpus else ()):
            place[_VISIBLE] = ",".join(gpus[number % len(gpus) :: self.workers])
            if self.workers > len(gpus):
                place["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    def wait_for_earlier(self) -> None:
        """Workers outlive a launcher that was killed, and still hold their devices."""
        for trial in filter(self._folder.is_running, self._trials):
            log.info("Waiting for an earlier worker, which has %s.", self._folder.run(trial))
            with self._folder.lock(trial):
                pass

    def run(self, works: Sequence[Work]) -> Generator[Ended, None, None]:
        self._folder.logs.mkdir(exist_ok=True)
        waiting = list(works)
        running: dict[int, tuple[Work, subprocess.Popen]] = {}
        try:
            while waiting or running:
                for number, place in enumerate(self.places):
                    if number in running and running[number][1].poll() is not None:
                        work, _ = running.pop(number)
                        yield work, self._log(work)
                    if number not in running and waiting:
                        running[number] = waiting[0], self._start(waiting.pop(0), place)
                time.sleep(0.1)
        finally:
            for _, process in running.values():
                process.kill()  # It is safe at any moment, and cannot be ignored.
                process.wait()

    def _start(self, work: Work, place: Mapping[str, str]) -> subprocess.Popen:
        with tempfile.TemporaryFile(dir=self._folder.logs) as job, self._log(work).open("a") as out:
            cloudpickle.dump(work, job)  # A script's own classes travel whole.
            job.seek(0)
            command = sys.executable, "-u", "-c", _WORKER
            environment = {**os.environ, **job_environment(), **place}
            return subprocess.Popen(command, stdin=job, stdout=out, stderr=out, env=environment)

    def _log(self, work: Work) -> Path:
        return self._folder.logs / f"{work.trials[0].name}.out"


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
