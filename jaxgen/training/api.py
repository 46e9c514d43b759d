"""Training, from a config to finished run folders."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import jax

from jaxgen import hosts
from jaxgen.console import log
from jaxgen.data.batches import Batches
from jaxgen.data.corpus import Split
from jaxgen.data.output import check_local
from jaxgen.data.spool import InMemory, spool
from jaxgen.data.texts import check_pairs
from jaxgen.decoding import platforms
from jaxgen.errors import InputError
from jaxgen.models.settings import UserModelSettings
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.interruptions import advice_on_stops
from jaxgen.runs.tokenizers import Tokenizers, write_files
from jaxgen.runs.trained import model_spec, user_model
from jaxgen.training import ensembles, loop, origins, resuming, splits
from jaxgen.training.configure import configure
from jaxgen.training.devices import Devices
from jaxgen.training.forced import has_fast_path
from jaxgen.training.losses import make_loss
from jaxgen.training.mirror import Mirror
from jaxgen.training.pack import Pack
from jaxgen.training.preparation import Prepared, prepare
from jaxgen.training.recorder import Recorder
from jaxgen.training.step import Step
from jaxgen.training.tensorboard import Events, writer_class
from jaxgen.training.validation import Validator, validation_metric

Pairs = str | Path | Iterable[Sequence[str]]


def train(
    config: str | Path | Mapping[str, Any] | RunConfig | None = None,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    pairs: Pairs | None = None,
    valid_pairs: Pairs | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    trust_code: bool = False,
) -> Path:
    """Train a run in the folder `out`, or resume the one that is there. Returns the folder.

    Args:
        config: A preset's name, a YAML file, a dictionary like one, or what `configure` returned.
        settings: Changes to a preset or a file, such as `{"training.epochs": 2}`. A model's
            class, a loss or a metric may be given as the object.
        pairs, valid_pairs: Pairs of a source and a target, or a table's file, in place of the
            config's data. The run keeps no copy, so give them again to resume it.
        progress: Show a bar, if stderr is a terminal.
        tensorboard: Also log to the run's `tensorboard` folder.
        trust_code: Run the Python code that is stored in `out`, `init.run` or a teacher's run.
    """
    if not isinstance(config, RunConfig):
        config = configure(config, settings)
    elif settings:
        raise InputError("Pass settings to `configure`, or a preset or a file to `train`.")
    config, in_memory = _with_pairs(config, {"train": pairs, "validation": valid_pairs})
    errors = train_together(
        *zip(*ensembles.members(config, out), strict=True),
        in_memory=in_memory,
        progress=progress,
        tensorboard=tensorboard,
        trust_code=trust_code,
    )
    for error in filter(None, errors):
        raise error
    return Path(out)


def _with_pairs(config: RunConfig, given: dict[Split, Pairs | None]) -> tuple[RunConfig, InMemory]:
    """The config without the data that these pairs replace, and those of them that are no file."""
    changes: dict[str, Any] = {} if given["train"] is None else {"data.dataset": None}
    in_memory = {}
    for split, pairs in given.items():
        prefix = "" if split == "train" else "valid_"
        if pairs is not None:
            changes |= {f"data.{prefix}{key}": None for key in ("source", "target", "pairs")}
        if isinstance(pairs, str | Path):
            changes[f"data.{prefix}pairs"] = pairs
        elif pairs is not None:
            in_memory[split] = check_pairs(pairs, f"{prefix}pairs")
    return RunConfig.parse(config.given() | changes) if changes else config, in_memory


def train_together(
    configs: Sequence[RunConfig],
    outs: Sequence[str | Path],
    *,
    cache: Path | None = None,
    in_memory: InMemory | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    trust_code: bool = False,
) -> list[InputError | None]:
    """Train, as one program on all devices, runs that differ only in seed and `Hyperparameters`.

    Prepared data is kept in `cache`, if one is given. Returns each run's error, if it diverged.
    """
    for out in outs:
        check_local(out)
    if tensorboard:
        writer_class()
    _check_parts(configs[0])
    folders = [RunFolder(out) for out in outs]
    with advice_on_stops(folders[0].path), ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        cache = (cache or folders[0].token_cache) if hosts.is_leader() else scratch
        mirrors = [Mirror(folder, held) for folder in folders]
        past = splits.past_of(configs[0], folders[0])
        with spool(resuming.data_settings(configs[0], folders[0]), past, in_memory) as corpus:
            checksums = corpus.checksums
            if any(other != checksums for other in hosts.gather(checksums)):
                raise InputError("The hosts read different data. Give each the same files.")
            decided = resuming.claim(configs, folders, corpus, held, trust_code)
            asked, configs = configs[0], list(map(RunConfig.parse, decided))
            if resuming.leave_finished(folders, tensorboard):
                return [None] * len(folders)
            write_files(scratch, origins.tokenizer_files(configs[0], corpus, folders[0], cache))
            tokenizers = Tokenizers(scratch, configs[0].text, configs[0].vocabulary)
            data = prepare(configs[0], corpus, tokenizers, cache)
        step = _step(configs, tokenizers)
        teacher = origins.teacher(configs[0], data.vocabularies, trust_code)
        validator = Validator(configs[0], data, step.spec)

        def recorder(config: RunConfig, folder: RunFolder) -> Recorder:
            recorder = Recorder(config, folder, data.vocabularies, step, validator.metric)
            if not folder.has_checkpoints():
                folder.create(
                    config, checksums, tokenizers, data.length_limit, corpus.trained_on, past.corpus
                )
            folder.write_history(recorder.history)
            if tensorboard:
                recorder.events = held.enter_context(closing(Events(folder, recorder.history)))
            return recorder

        pack = Pack(lambda: list(map(recorder, configs, folders)), step, validator, mirrors)
        held.callback(pack.save)  # Ctrl-C loses no validation.
        _introduce(asked, step, data, len(configs))
        settings = configs[0].training
        batches = Batches(data.tokens, settings.batch_tokens, settings.shapes)
        loop.run(pack, configs, batches, step, teacher, progress=progress)
        if hosts.is_leader():
            folders[0].drop_token_cache()
    return pack.errors()


def _check_parts(config: RunConfig) -> None:
    """Now, since reading the corpus can take minutes."""
    if isinstance(config.model, UserModelSettings):
        user_model(config.model)
    if "training.loss" in config.given():  # Otherwise `loss.*` may be for a resumed run's loss.
        make_loss(config)
    validation_metric(config.validation)


def _step(configs: Sequence[RunConfig], tokenizers: Tokenizers) -> Step:
    config = configs[0]
    precision: str = config.training.precision
    if precision == "auto":
        # A user's model may not have been written with bfloat16 in mind.
        is_safe = not isinstance(config.model, UserModelSettings)
        precision = "bfloat16" if is_safe and platforms.current().fast_bfloat16 else "float32"
    spec = model_spec(config, tokenizers.vocabularies, tokenizers.pretrained)
    has_dropout = any(one.training.dropout for one in configs)
    return Step(spec, config.training.optimizer, precision, Devices.all(), has_dropout)


def _introduce(asked: RunConfig, step: Step, data: Prepared, runs: int) -> None:
    spec, devices = step.spec, jax.device_count()
    if asked.given().get("training.dropout") and not has_fast_path(spec.outline):
        name = type(spec.outline).__name__
        log.warning("training.dropout does not reach %s, whose layers keep their own rates.", name)
    kind = platforms.current().name
    where = f"{devices} {kind} devices" if devices > 1 else kind
    log.info(
        "Training %s%.2fM parameters on %d pairs, "
        "with %d source and %d target pieces, in %s on %s.",
        *(f"{runs} runs of " if runs > 1 else "", spec.size / 1e6, len(data.tokens.lengths)),
        *(spec.source_size, spec.target_size, step.precision, where),
    )
