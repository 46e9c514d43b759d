"""From runs, published models and the user's own code to a generator."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import jax

from jaxgen import decoding, user_code
from jaxgen.console import log
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.prompts import TextFormat, with_template
from jaxgen.data.published_vocabularies import read_vocabularies
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.generation.generator import Generator
from jaxgen.generation.placement import on_host, placed
from jaxgen.generation.pretrained import load_pretrained
from jaxgen.models.low_precision import in_precision
from jaxgen.runs.checkpoints import Checkpoints, Which, read_weights
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.trained import TrustCode, assemble_run

Run = str | Path | Generator
Precision = Literal["float32", "bfloat16", "int8"]


def load(
    *runs: Run,
    template: str | None = None,
    chat: bool = False,
    source_language: str | None = None,
    target_language: str | None = None,
    checkpoint: Which = "best",
    precision: Precision = "float32",
    shard: bool | None = None,
    max_tokens: int | None = None,
    truncate: bool = False,
    trust_code: TrustCode = False,
) -> Generator:
    """A run's folder, `hf:NAME`, `hf:FOLDER`, or a generator, as it is or as `FILE.py:NAME`.

    Several form an ensemble.

    Args:
        template: Wraps each source, as in `Summarize: {source}`.
        chat: Put each source in the model's own chat template.
        source_language, target_language: For NLLB and M2M, by the model's codes.
        checkpoint: `best` on the validation data, `latest`, or a step that the run has kept.
        precision: `bfloat16` and `int8` round the operands of products, and change some outputs.
        shard: Split the weights over this host's devices. By default, if one cannot hold them.
        max_tokens: The longest source. By default 8,192, or what a run was cut to in training.
            It is never more than the model has positions for.
        truncate: Cut longer sources instead of refusing them.
        trust_code: Run a run's own copy of its model's class. Or give the class to use instead.
    """
    if not runs:
        raise InputError("Name at least one run.")
    if precision not in get_args(Precision):
        raise unknown_name("precision", precision, get_args(Precision))
    if max_tokens is not None and not 2 <= max_tokens <= 32768:
        raise InputError(f"{argument('max_tokens')} must be from 2 to 32768, not {max_tokens}.")
    for other in filter(is_folder, runs[1:]):
        if not os.path.isdir(str(other)):  # noqa: PTH112  (may be too long for a path)
            raise InputError(
                f"'{other!s:.80}' is not a run. Several runs form an ensemble; text to decode goes "
                "in -i FILE or on standard input."
            )
    runs = with_members(runs)
    if checkpoint not in ("best", "latest") and not any(map(is_folder, runs)):
        raise InputError(
            f"Only a run has steps to choose from. Leave out {argument('checkpoint')}."
        )
    languages = {"source_language": source_language, "target_language": target_language}
    text = TextFormat.parse({"template": template, "chat": chat} | languages)

    def load_one(run: Run) -> Generator:
        if not (is_folder(run) or str(run).startswith("hf:")):
            one = _rounded(_own_generator(run), precision)
            model = placed(one.model, shard) if shard else one.model
            return dataclasses.replace(one, model=model, source=_in_format(one.source, text))
        with on_host():  # The devices get the weights only in their last form.
            if is_folder(run):
                one = _load_run(RunFolder(str(run)), checkpoint, trust_code, text)
            else:
                one = load_pretrained(str(run).removeprefix("hf:"), text, precision)
            one = _rounded(one, precision)
        return dataclasses.replace(one, model=placed(one.model, shard))

    members = list(map(load_one, runs))
    generator = members[0] if len(runs) == 1 else _ensemble(runs, members)
    if truncate and not max_tokens and generator.positions.is_shared and generator.positions.count:
        # A prompt that filled the positions would leave none for its output.
        count = generator.positions.count
        max_tokens = min(generator.max_tokens, count - min(generator.length_limit(1), count // 2))
    return dataclasses.replace(
        generator,
        max_tokens=max_tokens or generator.max_tokens,
        truncate=truncate or generator.truncate,
        load_options={"trust_code": trust_code is True} | languages,
    )


def with_members(runs: Sequence[Run]) -> tuple[Run, ...]:
    """An ensemble's folder stands for its runs."""

    def members(run: Run) -> list[Run]:
        found = RunFolder(str(run)).members() if is_folder(run) else []
        return [folder.path for folder in found] if len(found) > 1 else [run]

    return tuple(member for run in runs for member in members(run))


def is_folder(run: Run) -> bool:
    if isinstance(run, str):
        return not (run.startswith("hf:") or user_code.is_user_name(run))
    return not isinstance(run, Generator)


def _load_run(
    folder: RunFolder, which: Which, trust_code: TrustCode, text: TextFormat
) -> Generator:
    config = folder.config()
    model, source, target = assemble_run(folder, read_weights(folder, which), trust_code)
    _warn_if_unfinished(folder)
    if given := text.model_dump(exclude_defaults=True):
        if files := folder.pretrained_files():  # These replace what it was fine-tuned with.
            source, target = read_vocabularies(files, config.text.model_copy(update=given))
        else:
            source = _in_format(source, text)
    columns = len(config.vocabulary.column_kinds)
    own = config.decoding
    limit = LengthLimit(0, own.max_length) if own.max_length else folder.length_limit()
    generator = Generator(model, source, target, limit, defaults=own.chosen, columns=columns)
    if config.lengths.truncate_source:
        return dataclasses.replace(generator, max_tokens=config.lengths.max_source, truncate=True)
    return generator


def _warn_if_unfinished(folder: RunFolder) -> None:
    try:
        latest = Checkpoints(folder, "latest").restore(warn=False)
    except InputError:  # The best weights serve, even where the latest are damaged.
        return
    if latest and not latest.notes.get("finished", True):
        log.warning(
            "%s is unfinished: its training has reached step %d. "
            "If it was stopped, run its `jaxgen train` command to go on.",
            folder,
            latest.step,
        )


def _own_generator(run: Run) -> Generator:
    found = user_code.resolve(run) if isinstance(run, str) else run
    found = found() if callable(found) and not hasattr(found, "step") else found
    if not isinstance(found, Generator):
        raise InputError(
            f"{run} gives a {type(found).__name__}. Name what jaxgen.make_generator(model, "
            "tokenizer) returns, or a function that returns that."
        )
    return found


def _in_format(source: Vocabulary, text: TextFormat) -> Vocabulary:
    for option in ("chat", "source_language", "target_language"):
        if getattr(text, option):
            raise InputError(f"{argument(option)} is for a pretrained model. Leave it out.")
    return with_template(source, text.template)


def _rounded(generator: Generator, precision: Precision) -> Generator:
    if precision == "float32":
        return generator
    model = in_precision(generator.model, precision)
    if jax.tree.structure(model) == jax.tree.structure(generator.model):  # type: ignore[operator]
        raise InputError(
            f"The model has no linear layers of NNX to round. Leave out {argument('precision')}."
        )
    return dataclasses.replace(generator, model=model)


def _ensemble(runs: tuple[Run, ...], members: list[Generator]) -> Generator:
    names = [
        f"generator {n}" if isinstance(run, Generator) else run for n, run in enumerate(runs, 1)
    ]
    for name, other in zip(names[1:], members[1:], strict=True):
        for side in ("source", "target"):
            ours, theirs = getattr(members[0], side), getattr(other, side)
            if (ours.pieces, ours.encode([""])) != (theirs.pieces, theirs.encode([""])):
                raise InputError(
                    f"{names[0]} and {name} have different {side} vocabularies, so they cannot "
                    "form an ensemble. Train both on the same data and vocabulary settings."
                )
    limits = [member.length_limit for member in members]
    return dataclasses.replace(
        min(members, key=lambda member: member.max_tokens),
        model=decoding.Ensemble([member.model for member in members]),
        length_limit=LengthLimit(max(x.slope for x in limits), max(x.offset for x in limits)),
        positions=min((member.positions for member in members), key=lambda one: one.room(0)),
    )
