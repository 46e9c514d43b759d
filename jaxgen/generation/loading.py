"""From run folders to a generator."""

import dataclasses
import os
from pathlib import Path
from typing import Literal, get_args

import jax

from jaxgen import decoding
from jaxgen.data.output_length import LengthLimit
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation.generator import Generator
from jaxgen.generation.pretrained import load_pretrained
from jaxgen.models.int8 import in_int8
from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.runs.checkpoints import Checkpoints, Which
from jaxgen.runs.folder import RunFolder

Precision = Literal["float32", "int8"]


def load(
    *runs: str | Path,
    checkpoint: Which = "best",
    max_tokens: int | None = None,
    truncate: bool = False,
    precision: Precision = "float32",
) -> Generator:
    """A trained run, a pretrained T5 given as `hf:NAME` or `hf:FOLDER`, or an ensemble.

    Args:
        checkpoint: `best` on the validation data, or `latest`.
        max_tokens: The longest source. By default 8,192, or what a run was cut to in training.
        truncate: Cut longer sources instead of refusing them.
        precision: `int8` rounds the operands of matrix products, and so changes some outputs.
    """
    if not runs:
        raise InputError("Name at least one run.")
    for name, value, kind in ("checkpoint", checkpoint, Which), ("precision", precision, Precision):
        if value not in get_args(kind):
            raise unknown_name(name, value, get_args(kind))
    if max_tokens is not None and not 2 <= max_tokens <= 32768:
        raise InputError(f"max_tokens must be from 2 to 32768, not {max_tokens}.")
    for other in map(str, runs[1:]):
        if not (other.startswith("hf:") or os.path.isdir(other)):  # noqa: PTH112  (may be too long)
            raise InputError(
                f"'{other:.80}' is not a run. Several runs form an ensemble; text to decode goes "
                "in -i FILE or on standard input."
            )
    members = {str(run): _load_one(run, checkpoint, precision) for run in runs}
    generator = members[str(runs[0])] if len(runs) == 1 else _ensemble(runs, members)
    return dataclasses.replace(
        generator,
        max_tokens=max_tokens or generator.max_tokens,
        truncate=truncate or generator.truncate,
    )


def read_weights(folder: RunFolder, which: Which = "best") -> Weights:
    """Until the first validation there is no best checkpoint, and the latest stands in."""
    for name in dict.fromkeys((which, "latest")):
        if found := Checkpoints(folder, name).restore("weights"):  # type: ignore[arg-type]
            return dict(found.items["weights"])
    raise InputError(f"{folder} has no checkpoint yet. Run its `jaxgen train` command to go on.")


def _load_one(run: str | Path, which: Which, precision: Precision) -> Generator:
    if str(run).startswith("hf:"):
        generator = load_pretrained(str(run).removeprefix("hf:"))
    else:
        generator = _load_run(RunFolder(run), which)
    if precision == "int8":
        return dataclasses.replace(generator, model=in_int8(generator.model))
    return generator


def _load_run(folder: RunFolder, which: Which) -> Generator:
    config = folder.config()
    source, target = folder.vocabularies()
    spec = ModelSpec(config.model, len(source), len(target))
    model = spec.assemble(jax.device_put(read_weights(folder, which))).for_decoding()
    generator = Generator(model, source, target, folder.length_limit())
    if config.lengths.truncate_source:
        return dataclasses.replace(generator, max_tokens=config.lengths.max_source, truncate=True)
    return generator


def _ensemble(runs: tuple[str | Path, ...], members: dict[str, Generator]) -> Generator:
    (first_name, first), *others = members.items()
    for name, other in others:
        for side in ("source", "target"):
            if getattr(first, side).pieces != getattr(other, side).pieces:
                raise InputError(
                    f"{first_name} and {name} have different {side} vocabularies, so they cannot "
                    "form an ensemble. Train both on the same data and vocabulary settings."
                )
    limits = [member.length_limit for member in members.values()]
    return dataclasses.replace(
        min(members.values(), key=lambda member: member.max_tokens),
        model=decoding.Ensemble([members[str(run)].model for run in runs]),
        length_limit=LengthLimit(max(x.slope for x in limits), max(x.offset for x in limits)),
    )
