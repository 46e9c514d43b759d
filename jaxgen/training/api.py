"""Training, from a config to finished run folders."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import jax

from jaxgen import hosts
from jaxgen.console import log
from jaxgen.data.batches import Batches
from jaxgen.data.spool import spool
from jaxgen.errors import InputError
from jaxgen.models.spec import ModelSpec
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.interruptions import advice_on_stops
from jaxgen.training import loop, resuming
from jaxgen.training.configure import configure
from jaxgen.training.devices import Devices
from jaxgen.training.pack import Pack
from jaxgen.training.preparation import Prepared, choose_vocabularies, prepare
from jaxgen.training.recorder import Trial
from jaxgen.training.step import Step
from jaxgen.training.tensorboard import Events, writer_class


def train(
    config: str | Path | RunConfig | None = None,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    tensorboard: bool = False,
) -> Path:
    """Train a run in the folder `out`, or resume the one that is there. Returns the folder.

    Args:
        config: The name of a preset, a YAML file, or what `configure` returned.
        settings: Changes to a preset or a file, such as `{"training.epochs": 2}`.
        progress: Show a bar, if stderr is a terminal.
        tensorboard: Also log to the run's `tensorboard` folder.
    """
    if not isinstance(config, RunConfig):
        config = configure(config, settings)
    elif settings:
        raise InputError("Pass settings to `configure`, or a preset or a file to `train`.")
    [error] = train_together([config], [out], progress=progress, tensorboard=tensorboard)
    if error:
        raise error
    return Path(out)


def train_together(
    configs: Sequence[RunConfig],
    outs: Sequence[str | Path],
    *,
    cache: Path | None = None,
    progress: bool = True,
    tensorboard: bool = False,
) -> list[InputError | None]:
    """Train, as one program on all devices, runs that differ only in seed and `Hyperparameters`.

    Prepared data is kept in `cache`, if one is given. Returns each run's error, if it diverged.
    """
    if tensorboard:
        writer_class()
    folders = [RunFolder(out) for out in outs]
    with advice_on_stops(folders[0].path), ExitStack() as held:
        if not hosts.is_leader():
            cache = Path(held.enter_context(tempfile.TemporaryDirectory()))
        cache = cache or folders[0].token_cache
        with spool(resuming.data_settings(configs[0], folders[0])) as corpus:
            checksums = corpus.checksums
            if any(other != checksums for other in hosts.gather(checksums)):
                raise InputError("The hosts read different data. Give each the same files.")
            configs = resuming.claim(configs, folders, corpus, held)
            if resuming.leave_finished(folders, tensorboard):
                return [None] * len(folders)
            vocabularies = choose_vocabularies(configs[0], corpus, folders[0], cache)
            data = prepare(configs[0], corpus, vocabularies, cache)
        step = _step(configs[0], data)

        def trial(config: RunConfig, folder: RunFolder) -> Trial:
            trial = Trial(config, folder, data, step)
            if not folder.exists():
                folder.create(config, checksums, vocabularies, data.length_limit)
            folder.write_history(trial.history)
            if tensorboard:
                trial.events = held.enter_context(closing(Events(folder, trial.history)))
            return trial

        pack = Pack(lambda: list(map(trial, configs, folders)))
        start = pack.open()
        _introduce(step, data, len(configs))
        settings = configs[0].training
        batches = Batches(data.tokens, settings.batch_tokens, settings.shapes)
        loop.run(pack, configs, batches, step, *start, progress=progress)
        if hosts.is_leader():
            folders[0].drop_token_cache()
    return pack.errors()


def _step(config: RunConfig, data: Prepared) -> Step:
    precision: str = config.training.precision
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    spec = ModelSpec(config.model, *map(len, data.vocabularies))
    return Step(spec, config.training.optimizer, precision, Devices.all())


def _introduce(step: Step, data: Prepared, runs: int) -> None:
    spec, devices = step.spec, jax.device_count()
    where = f"{devices} {jax.default_backend()} devices" if devices > 1 else jax.default_backend()
    log.info(
        "Training %s%.2fM parameters on %d pairs, "
        "with %d source and %d target pieces, in %s on %s.",
        *(f"{runs} runs of " if runs > 1 else "", spec.size / 1e6, len(data.tokens.lengths)),
        *(spec.source_size, spec.target_size, step.precision, where),
    )
