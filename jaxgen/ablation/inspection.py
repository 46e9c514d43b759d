"""`jaxgen inspect`: one sentence's beam search, step by step, as the kernel itself recorded it."""

import dataclasses
import html
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from jaxtyping import Float

from jaxgen import decoding
from jaxgen.ablation.reference_path import follow_reference
from jaxgen.ablation.searches import around
from jaxgen.console import log
from jaxgen.data.output import open_output
from jaxgen.data.texts import Source, check_source, check_text
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding.model import sized
from jaxgen.decoding.searches.beam_studies import Fate, Trace
from jaxgen.errors import InputError
from jaxgen.generation.constraining import check_line_counts
from jaxgen.generation.decoders import make_decoder
from jaxgen.generation.fields import Values
from jaxgen.generation.generator import Generator
from jaxgen.generation.intake import Intake
from jaxgen.generation.loading import load
from jaxgen.generation.outputs import Output
from jaxgen.reports.page import page_text
from jaxgen.reports.table import printable

MAX_CANDIDATES = 100_000
MAX_TOKENS = 1024
_END = "⏎"
_FAINTEST = 0.005  # attention weights below this are left out of the page


class Inspection(Output):
    """A search's `Output`, which a notebook shows as its tree."""

    __slots__ = ("page",)  # It is none of the output's fields.
    page: str
    __hash__ = Output.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Output) and vars(self) == vars(other)

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        return f'<iframe {frame} title="Search tree" srcdoc="{html.escape(self.page)}"></iframe>'


def inspect(
    run: str | Path | Generator,
    text: Source,
    decoder: decoding.Decoder | None = None,
    *,
    out: str | Path | Literal[False] | None = False,
    ref: str | None = None,
) -> Inspection:
    """Gives the search's result, which a notebook shows as a page.

    Args:
        decoder: A `Beam` or `Greedy`. By default the model's own, or else a beam of 5.
        out: A file to write the page to, or None for standard output.
        ref: A right output. The page shows where it fell off the beam.
    """
    text = check_source(text, "the text")
    ref = None if ref is None else check_text(ref, "the reference")
    generator = run if isinstance(run, Generator) else load(run)
    beam = _as_beam(decoder or drawable_decoder(None, {}, generator))
    source = _encode(generator.intake("the text"), text)
    if generator.is_blank(source):
        raise InputError("The text is blank. Give a sentence to decode.")
    reference = None if ref is None else _encode(generator.target_intake("the reference"), ref)

    limit = generator.limit(beam, len(source))
    trace = _trace(generator, beam, text, source, limit)
    output = generator.outputs(trace.hypotheses, beam, len(source))[0]

    def piece(token: int) -> str:
        return _piece(generator.target, token)

    data = {
        "steps": _steps(trace, piece),
        "source": [_piece(generator.source, token) for token in source],
        "output": {"tokens": output.tokens, "pieces": list(map(piece, output.tokens))},
        "attention": _visible(np.array(output.attention or [[]])),
        "reference": None,
    }
    path = None
    if reference:
        log_probs = generator.force([source], [reference])[0].cumsum().tolist()
        obstacle = _obstacle(reference, generator.target, limit)
        path = follow_reference(trace, beam, output, reference, log_probs, obstacle)
        data["reference"] = {
            "ranks": path.ranks,
            "pieces": list(map(piece, reference)),
            "logProbs": list(map(_rounded, log_probs)),
        }
    values = {"text": text, "ref": ref, "beam": beam, "output": output, "reference_path": path}
    inspection = Inspection(**vars(output))
    inspection.page = page_text("inspect.html", data=data, **values)
    if out is not False:
        with open_output(out) as file:
            file.write(inspection.page)
    log.info("Output: %s", printable(output.text))
    if output.status == "truncated":
        log.warning("It was truncated at the length limit. Raise max_length.")
    if path:
        log.info("%s", f"{path.story} {path.verdict}".strip())
    return inspection


def drawable_decoder(name: str | None, settings: Values, generator: Generator) -> decoding.Decoder:
    """`make_decoder`, but with greedy search in place of a model's own sampling."""
    if generator.defaults.get("decoder") == "sample":
        generator = dataclasses.replace(
            generator, defaults={**generator.defaults, "decoder": "greedy"}
        )
    return make_decoder(name, settings, generator)


class _GreedyBeam(decoding.Beam, random=False):
    """Its penalties scale the logits, as those of greedy search do."""

    expand = decoding.Greedy.expand  # type: ignore[assignment]


def _as_beam(decoder: decoding.Decoder) -> decoding.Beam:
    if type(decoder) is decoding.Greedy:
        return _GreedyBeam(width=1, alpha=0, stop="finished", **vars(decoder))
    if type(decoder) is not decoding.Beam:
        raise InputError(f"inspect draws beam and greedy search, not {type(decoder).__name__}.")
    return decoder


def _encode(intake: Intake, text: str) -> list[int]:
    (ids,) = intake([text])
    intake.report()
    if len(ids) > MAX_TOKENS:
        raise InputError(
            f"{intake.name.capitalize()} has {len(ids):,} tokens, and a page can draw "
            f"{MAX_TOKENS:,}. Inspect a part of it."
        )
    return ids


def _trace(
    generator: Generator, beam: decoding.Beam, text: str, source: list[int], limit: int
) -> Trace:
    check_line_counts(beam, "the text", 1)
    if (most := 2 * beam.width * limit) > MAX_CANDIDATES:
        raise InputError(
            f"This search may have {most:,} candidates, and a page can draw {MAX_CANDIDATES:,}. "
            "Lower width or max_length."
        )
    model: Any = sized(generator.model, limit)
    attends = hasattr(model, "attention") and (
        jax.eval_shape(lambda ids: model.attention(*model.init(ids)), np.array(source, np.int32))
        is not None
    )
    tracer = around(decoding.BeamTrace, beam)
    return generator.hypotheses([source], tracer, texts=[text], attention=attends)[0]


def _obstacle(reference: list[int], vocabulary: Vocabulary, limit: int) -> str:
    if vocabulary.unknown_id in reference:
        return "No search could give it: the vocabulary cannot spell it."
    if len(reference) > limit:
        return f"It has {len(reference)} tokens, and the length limit is {limit}."
    return ""


def _visible(weights: Float[np.ndarray, "output source"]) -> list[list[float]]:
    """The row, the column and the weight of each cell that would show."""
    cells = np.argwhere(weights >= _FAINTEST).tolist()
    return [[row, column, round(float(weights[row, column]), 3)] for row, column in cells]


def _steps(trace: Trace, piece: Callable[[int], str]) -> list[list[dict[str, Any]]]:
    """Each step's candidates in order of rank."""
    fields = (field[: trace.step_count].tolist() for field in trace.steps)
    return [
        [
            {
                "rank": rank,
                "parent": parent,
                "token": token,
                "piece": piece(token),
                "logProb": _rounded(log_prob),
                "total": _rounded(total),
                "score": _rounded(score),
                "fate": Fate(fate).name.lower(),
            }
            for rank, (parent, token, log_prob, total, score, fate) in enumerate(
                zip(*step, strict=True)
            )
            if fate != Fate.NONE
        ]
        for step in zip(*fields, strict=True)
    ]


def _piece(vocabulary: Vocabulary, token: int) -> str:
    """A tokenizer that does not say how many pieces it has may give ids beyond them."""
    if token in vocabulary.eos_ids:
        return _END
    return vocabulary.pieces[token] if token < len(vocabulary.pieces) else f"<{token}>"


def _rounded(number: float) -> float | None:
    return round(number, 4) if math.isfinite(number) else None
