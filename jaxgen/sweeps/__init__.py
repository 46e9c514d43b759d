"""Sweeps: many trainings from one file, each decoded and scored, here or on Slurm."""

import importlib
import os

# As it is first imported, submitit would configure logging, which closes the caller's handlers.
if "SUBMITIT_LOG_LEVEL" not in os.environ:
    os.environ["SUBMITIT_LOG_LEVEL"] = "NOCONFIG"
    importlib.import_module("submitit")
    del os.environ["SUBMITIT_LOG_LEVEL"]
