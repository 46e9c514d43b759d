"""Training, from a config to finished run folders."""

import itertools
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jax

from jaxgen.console import log
from jaxgen.data.batches import Batches
from jaxgen.data.spool import spool
from jaxgen.errors import InputError
from jaxgen.models.blueprint import Blueprint
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.training import loop
from jaxgen.training.configure import configure, suit
from jaxgen.training.preparation import Prepared, prepare
from jaxgen.training.step import Step
from jaxgen.training.trial import Trial


def train(
    config: str | Path | RunConfig | None = None,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Path:
    """Train a run in the folder `out`, or resume the one that is there. Returns the folder.

    Args:
        config: The name of a preset, a YAML file, or what `configure` returned.
        settings: Changes to a preset or a file, such as `{"training.epochs": 2}`.
        progress: Show a bar, if stderr is a terminal.
    """
    if not isinstance(config, RunConfig):
        config = configure(config, settings)
    elif settings:
        raise InputError("Pass settings to `configure`, or a preset or a file to `train`.")
    [error] = train_together([config], [out], progress=progress)
    if error:
        raise error
    return Path(out)


def train_together(
    configs: Sequence[RunConfig],
    outs: Sequence[str | Path],
    *,
    cache: Path | None = None,
    progress: bool = True,
) -> list[InputError | None]:
    """Train, as one program, runs that differ only in their seeds and their `Rates`.

    Prepared data is kept in `cache`, if one is given. Returns each run's error, if it diverged.
    """
    folders = [RunFolder(out) for out in outs]
    with ExitStack() as claims:
        with spool(configs[0].data) as corpus:
            configs = [suit(c, corpus, folder) for c, folder in zip(configs, folders, strict=True)]
            for config, folder in zip(configs, folders, strict=True):
                claims.enter_context(folder.claimed(config, corpus.checksums))
            data = prepare(configs[0], corpus, folders[0], cache or folders[0].token_cache)

        step = _step(configs[0], data)
        trials = [Trial(c, folder, data, step) for c, folder in zip(configs, folders, strict=True)]
        for trial in trials:
            if not trial.folder.exists():
                trial.folder.create(
                    trial.config, corpus.checksums, data.vocabularies, data.length_limit
                )
            trial.folder.write_history(trial.history)

        settings = configs[0].training
        batches = Batches(data.tokens, settings.batch_tokens, settings.shapes)
        # A kill between two runs' saves leaves them at different steps.
        waiting = sorted((t for t in trials if not t.finished), key=lambda t: t.steps_done)
        for _, group in itertools.groupby(waiting, key=lambda trial: trial.steps_done):
            _introduce(step, data)
            loop.run(list(group), batches, step, progress=progress)
        shutil.rmtree(folders[0].token_cache, ignore_errors=True)
    return [trial.error for trial in trials]


def _step(config: RunConfig, data: Prepared) -> Step:
    precision: str = config.training.precision
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    blueprint = Blueprint(config.model, *map(len, data.vocabularies))
    return Step(blueprint, config.training.optimizer, precision)


def _introduce(step: Step, data: Prepared) -> None:
    blueprint = step.blueprint
    log.info(
        "Training %.2fM parameters on %d pairs, with %d source and %d target pieces, in %s on %s.",
        *(blueprint.size / 1e6, len(data.tokens.lengths)),
        *(blueprint.source_size, blueprint.target_size, step.precision, jax.default_backend()),
    )
