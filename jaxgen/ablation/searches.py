"""Decoding a corpus under many settings, which share searches and programs where they can."""

import dataclasses
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from jaxgen import decoding
from jaxgen.console import log, progress_bar
from jaxgen.generation.batching import usable_cores
from jaxgen.generation.generator import WINDOW, Generator
from jaxgen.generation.outputs import Output
from jaxgen.generation.searcher import Ids
from jaxgen.metrics.segments import References, like_references
from jaxgen.reports.table import printable
from jaxgen.runs.digest import digest

_Line = tuple[Output, list[str]]
"""The best output, and the texts of all."""


class Corpus(NamedTuple):
    name: str
    texts: Sequence[str]
    ids: Ids

    def windows(self) -> Iterator[dict[str, Any]]:
        """The parts that `generate` would read, which give the same batches and rounding."""
        for start in range(0, len(self.ids), WINDOW):
            part = slice(start, start + WINDOW)
            yield {"sources": self.ids[part], "texts": self.texts[part], "first_line": start + 1}


class SearchRequest(NamedTuple):
    label: str
    decoder: decoding.Decoder
    seed: int
    inputs: Any
    """The files and code that its settings name."""

    @property
    def name(self) -> str:
        return printable(self.label)


@dataclass(frozen=True)
class Decoded:
    """The best output for each line under one setting, a list for each field of `Output`."""

    text: list[str]
    log_prob: list[float]
    score: list[float]
    status: list[str]
    length: list[int]
    model_calls: list[int | None]
    certified: list[bool | None]
    seconds: float
    """What the search took, without its compilation."""
    shared_by: int
    """How many settings that one search served."""
    lists: list[list[str]] | None = None
    """All the texts of each line, if a line has several."""

    @property
    def nbest(self) -> list[list[str]]:
        return self.lists or [[text] for text in self.text]

    def as_scored(self, references: References, with_lists: bool) -> "Decoded":
        text, lists = like_references(self.text, references), self.lists if with_lists else None
        if lists:
            flat = iter(like_references([each for own in lists for each in own], references))
            lists = [[next(flat) for _ in own] for own in lists]
        return dataclasses.replace(self, text=text, lists=lists)


def run_searches(
    generator: Generator, corpus: Corpus, requests: dict[str, SearchRequest]
) -> Iterator[dict[str, Decoded]]:
    """After each search, the outputs of the requests that it served."""
    planned = list(searches(requests))
    _compile(generator, corpus, [request.decoder for request, _ in planned])
    with progress_bar(f"Decoding {corpus.name}", len(planned)) as advance:
        for request, served in planned:
            decoded = _search(generator, corpus, request)
            yield dict(zip(served, decoded, strict=True))
            others = f", one search for {len(served)} alphas" if len(served) > 1 else ""
            log.info("%s%s: %.1f s", request.name, others, decoded[0].seconds)
            advance(1)


def around[Wrapper: (decoding.BeamAlphas, decoding.BeamTrace)](
    wrapper: type[Wrapper], beam: decoding.Beam, **fields: Any
) -> Wrapper:
    """The processors go on the outside, where a generator looks for constraints."""
    bare = dataclasses.replace(beam, processors=())
    return wrapper(beam=bare, processors=beam.processors, **fields)


def searches[Key: (str, int)](
    requests: dict[Key, SearchRequest],
) -> Iterator[tuple[SearchRequest, list[Key]]]:
    """Each search with the keys that it serves. Beams that differ only in alpha share one."""
    groups: dict[object, list[Key]] = defaultdict(list)
    for key, (_, decoder, *_) in requests.items():
        is_beam = type(decoder) is decoding.Beam
        groups[digest(dataclasses.replace(decoder, alpha=0)) if is_beam else key].append(key)  # type: ignore[call-arg]
    for keys in groups.values():
        first = requests[keys[0]]
        if len(keys) > 1 and isinstance(first.decoder, decoding.Beam):
            alphas = [requests[key].decoder.objective.alpha for key in keys]
            first = first._replace(
                decoder=around(decoding.BeamAlphas, first.decoder, alphas=alphas)
            )
        yield first, keys


def _compile(generator: Generator, corpus: Corpus, decoders: Sequence[decoding.Decoder]) -> None:
    """Ahead of the searches, so that their times leave it out, and side by side."""

    def compile(decoder: decoding.Decoder) -> None:
        for window in corpus.windows():
            generator.compile(decoder=decoder, **window)

    def shape(decoder: decoding.Decoder) -> tuple:
        leaves, structure = jax.tree.flatten(decoder)
        return structure, *(getattr(leaf, "shape", ()) for leaf in leaves)

    distinct = {shape(decoder): decoder for decoder in decoders}.values()
    with (
        progress_bar("Compiling", len(distinct)) as advance,
        ThreadPoolExecutor(min(4, usable_cores())) as pool,
    ):
        for _ in pool.map(compile, distinct):
            advance(1)


def _search(generator: Generator, corpus: Corpus, request: SearchRequest) -> list[Decoded]:
    """The outputs for each setting that this one search serves."""
    decoder, seed = request.decoder, request.seed
    is_shared = isinstance(decoder, decoding.BeamAlphas)
    lines: list[list[_Line]] = []
    seconds = 0.0
    for window in corpus.windows():
        began = time.perf_counter()
        found = generator.hypotheses(decoder=decoder, seed=seed, **window)
        seconds += time.perf_counter() - began
        for line in found:
            parts = _by_alpha(line) if is_shared else [line]
            lines.append([_line(generator.outputs(part, decoder)) for part in parts])
    return [_decoded(own, seconds, len(lines[0])) for own in zip(*lines, strict=True)]


def _by_alpha(found: Any) -> list[decoding.Hypotheses]:
    return [
        found._make(None if field is None else field[index] for field in found)
        for index in range(len(found.tokens))
    ]


def _line(outputs: Sequence[Output]) -> _Line:
    return outputs[0], [sys.intern(each.text) for each in outputs if each.status != "empty"] or [""]


def _decoded(lines: Sequence[_Line], seconds: float, shared_by: int) -> Decoded:
    outputs, lists = zip(*lines, strict=True)
    return Decoded(
        text=[sys.intern(output.text) for output in outputs],
        log_prob=[output.log_prob for output in outputs],
        score=[output.score for output in outputs],
        status=[sys.intern(output.status) for output in outputs],
        length=[len(output.tokens) for output in outputs],
        model_calls=[output.model_calls for output in outputs],
        certified=[output.certified for output in outputs],
        seconds=seconds,
        shared_by=shared_by,
        lists=list(lists) if max(map(len, lists)) > 1 else None,
    )
