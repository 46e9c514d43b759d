"""Searching and scoring lines of ids, a chunk at a time. `Generator` adds the text."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxgen import compile_cache, decoding
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.texts import clean_texts
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding.model import weight_count
from jaxgen.errors import InputError
from jaxgen.generation.batching import (
    Chunk,
    Load,
    Ragged,
    Results,
    by_length,
    map_chunks,
    power_of_two,
    run_chunk,
    spread,
)
from jaxgen.generation.constraining import room_for_constraints, with_automata
from jaxgen.generation.encodings import Encodings
from jaxgen.generation.errors import as_input_errors
from jaxgen.generation.mbr_utilities import compiled_stage, text_stage
from jaxgen.generation.placement import Placement
from jaxgen.generation.positions import Positions

compile_cache.repair_on_read()

Ids = Sequence[Sequence[int]]


@dataclass(frozen=True, repr=False)
class Searcher:
    """A model with its vocabularies and its limits of length.

    Attributes:
        positions: How many tokens the model can read. By default, what the model says.
        encoding_bytes: How much a Transformer keeps of the sources that it has read.
        spare_padding: Further positions to pad, if that saves compiling another shape.
    """

    model: decoding.StepModel
    source: Vocabulary
    target: Vocabulary
    length_limit: LengthLimit
    positions: Positions = None  # type: ignore[assignment]
    encoding_bytes: int = 0
    spare_padding: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", self.positions or Positions.of(self.model))

    @as_input_errors()
    def hypotheses(
        self,
        sources: Ids,
        decoder: decoding.Decoder,
        *,
        seed: int = 0,
        first_line: int = 1,
        texts: Sequence[str] | None = None,
        **details: Any,
    ) -> Results:
        """The one routine that decodes a corpus, given as ids: what `decode` gives for each line.

        A transducer reads `texts`, or else the ids as text, which have lost what was unknown.
        """

        def search(first: int, decode: Callable[[Chunk], Any], chunk: Chunk) -> Any:
            lines = first + chunk.places
            written = (texts[i] if texts else self.source.decode([sources[i]])[0] for i in lines)
            return text_stage(decoder, decode(chunk), self.target, written)

        stacks = []
        for part, prepared in self._prepared(sources, decoder, first_line, texts):
            rows = Ragged(sources[part])
            decode = self._chunk_decoder(rows, prepared, seed, first_line + part.start, details)
            work = functools.partial(search, part.start, decode)
            found = map_chunks(work, rows.lengths, self._load(prepared))
            stacks += [(part.start + places, stack) for places, stack in found.stacks]
        return Results(stacks)

    @as_input_errors()
    def compile(
        self,
        sources: Ids,
        decoder: decoding.Decoder,
        *,
        first_line: int = 1,
        texts: Sequence[str] | None = None,
        **details: Any,
    ) -> None:
        """Compiles all that `hypotheses` would, by decoding filler rows alone."""
        for part, prepared in self._prepared(sources, decoder, first_line, texts):
            decode = self._chunk_decoder(Ragged([]), prepared, 0, first_line, details)
            load = self._load(prepared)
            for chunk in spread(list(map(len, sources[part])), load):
                run_chunk(decode, chunk._replace(places=chunk.places[:0]), load)

    def force(self, sources: Ids, targets: Ids, first_line: int = 1) -> list[np.ndarray]:
        """The log-probability of each token of each target, given as ids."""
        sources = [source if len(source) else [self.model.bos_id] for source in sources]
        for line, (source, target) in enumerate(zip(sources, targets, strict=True), first_line):
            if len(target) > self.positions.room(len(source)):
                raise InputError(
                    f"Line {line}: {len(source)} tokens of source and {len(target)} of target do "
                    f"not fit the model's {self.positions.count} positions. Shorten them."
                )
        pairs = list(zip(map(tuple, sources), map(tuple, targets), strict=True))
        distinct = list(dict.fromkeys(pairs))  # Samples often repeat.
        read, written = (Ragged([pair[side] for pair in distinct]) for side in (0, 1))
        # Long sources need not make short targets long.
        longest = power_of_two(int(written.lengths.max(initial=8)))

        def score(chunk: Chunk) -> jax.Array:
            return decoding.score(
                self._placement.model_on(chunk.device),
                chunk.pad(read, self.source.pad_id),
                chunk.pad(written, self.model.eos_id)[:, :longest],
                chunk.take(written.lengths),
                slots=chunk.slots,
                encodings=self._encodings.of(chunk, read.lines),
            )

        found = map_chunks(score, np.maximum(read.lengths, written.lengths), self._load())
        by_pair = dict(zip(distinct, found, strict=True))
        return [by_pair[pair][: len(pair[1])] for pair in pairs]

    @property
    def opening(self) -> tuple[int, ...]:
        """What every output starts with, such as its language's id."""
        return getattr(self.target, "forced", ())

    def is_blank(self, source: Sequence[int]) -> bool:
        return list(source) == self._blank

    def limit(self, decoder: decoding.Decoder, source_length: int) -> int:
        """The most tokens that an output may have."""
        return min(self._wanted_length(decoder, source_length), self.positions.room(source_length))

    def _max_length(self, decoder: decoding.Decoder, padded_length: int) -> int:
        """The highest limit in a chunk. A prompt that counts against it gives a negative slope."""
        longest = max(self._wanted_length(decoder, length) for length in (1, padded_length))
        return min(longest, self.positions.room(1))

    def _wanted_length(self, decoder: decoding.Decoder, source_length: int) -> int:
        usual, required = self.length_limit(source_length), _required_length(decoder)
        # A limit that follows the source grows for any required tokens. A fixed one is meant for
        # every output, so it grows only if they would fill it.
        if required >= (1 if self.length_limit.slope > 0 else usual):
            usual = max(usual, required + self.length_limit(1))
        return decoder.max_length or max(usual, room_for_constraints(decoder))

    def _prepared(
        self, sources: Ids, decoder: decoding.Decoder, first_line: int, texts: Sequence[str] | None
    ) -> Iterator[tuple[slice, decoding.Decoder]]:
        """Runs of lines, each with the decoder that the compiled search takes."""

        def source_texts() -> Sequence[str]:
            return list(clean_texts(texts, "lines")) if texts else self.source.decode(sources)

        decoder = _with_opening(compiled_stage(decoder), self.opening)
        return with_automata(decoder, self.target, source_texts, first_line)

    def _chunk_decoder(
        self, sources: Ragged, decoder: decoding.Decoder, seed: int, first_line: int, details: dict
    ) -> Callable[[Chunk], Any]:
        """`decoding.decode` for any chunk of these sources. A line's number is its id."""
        limits = by_length(functools.partial(self.limit, decoder), sources.lengths)
        may_be_blank = np.flatnonzero(sources.lengths == len(self._blank)).tolist()
        limits[[line for line in may_be_blank if self.is_blank(sources.lines[line])]] = 0
        ids = first_line + np.arange(len(limits))
        processors = (decoding.BannedTokens(self.target.special_ids), *decoder.processors)

        def decode(chunk: Chunk) -> Any:
            max_length = self._max_length(decoder, chunk.length)
            return decoding.decode(
                dataclasses.replace(decoder, max_length=max_length, processors=processors),
                self._placement.model_on(chunk.device),
                chunk.pad(sources, self.source.pad_id),
                encodings=self._encodings.of(chunk, sources.lines),
                key=jax.random.key(seed),
                ids=chunk.take(ids),
                limits=chunk.take(limits),
                slots=chunk.slots,
                **details,
            )

        return decode

    def _load(self, decoder: decoding.Decoder | None = None) -> Load:
        """What searching with this decoder asks of the machine, or with None what scoring does."""
        where, rows = self._placement, decoder.rows if decoder else 1

        def fitting(length: int) -> int:
            max_length = self._max_length(decoder, length) if decoder else length
            return where.fitting(rows, length, max_length)

        sizes = rows, self._weight_count, self._encodings.token_bytes, self.spare_padding
        return Load(*sizes, where.devices, where.is_sharded, fitting)

    @functools.cached_property
    def _weight_count(self) -> int:
        return weight_count(self.model)

    @functools.cached_property
    def _placement(self) -> Placement:
        return Placement(self.model)

    @functools.cached_property
    def _encodings(self) -> Encodings:
        return Encodings(self.model, self.encoding_bytes)

    @functools.cached_property
    def _blank(self) -> list[int]:
        return self.source.encode([""])[0]


def _required_length(decoder: decoding.Decoder) -> int:
    """How many tokens the settings demand, whatever the source."""
    required = [0]
    for processor in decoder.processors:
        if isinstance(processor, decoding.MinLength):
            required.append(processor.length)
        elif isinstance(processor, decoding.ForcedPrefix):
            required.append(np.shape(processor.tokens)[-1])
    return max(required)


def _with_opening(decoder: decoding.Decoder, opening: tuple[int, ...]) -> decoding.Decoder:
    """The opening is forced last, over any mask. A prefix of the caller's own follows it."""
    if not opening:
        return decoder

    def shifted(one: decoding.Processor) -> decoding.Processor:
        if not isinstance(one, decoding.ForcedPrefix):
            return one
        tokens = np.insert(one.tokens, [0] * len(opening), opening, axis=-1)
        return decoding.ForcedPrefix(tokens, free=len(opening) + one.free)

    forced = decoding.ForcedPrefix(opening, free=len(opening))
    return dataclasses.replace(decoder, processors=(*map(shifted, decoder.processors), forced))
