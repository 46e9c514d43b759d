"""A model with its vocabularies: text in, text out."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxgen import compile_cache, decoding
from jaxgen.console import log
from jaxgen.constraints import Constraint
from jaxgen.data.lines import check_same_length
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.texts import Source, check_sources, check_texts, clean_texts, items
from jaxgen.data.tokens import chunks
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding.decoder import check_decoder
from jaxgen.errors import InputError
from jaxgen.generation.batching import (
    Chunk,
    Load,
    Ragged,
    Results,
    by_length,
    map_chunks,
    run_chunk,
    spread,
)
from jaxgen.generation.constraining import check_line_counts, room_for_constraints, with_automata
from jaxgen.generation.encodings import GRID_BYTES, Encodings
from jaxgen.generation.errors import as_input_errors
from jaxgen.generation.intake import MAX_TOKENS, Intake
from jaxgen.generation.mbr_utilities import compiled_stage, text_stage
from jaxgen.generation.outputs import Output, as_outputs, unpadded
from jaxgen.generation.overlap import overlapped
from jaxgen.generation.placement import Placement
from jaxgen.generation.positions import Positions
from jaxgen.generation.rescoring import score_rows

compile_cache.repair_on_read()

WINDOW = 4096  # lines that are read, sorted and decoded together
_AT_LIMIT = "%d outputs were truncated at the length limit. Raise the setting max_length."
_OUT_OF_POSITIONS = "%d outputs were truncated where the model's positions end."
_NO_OUTPUT = "%d lines have no output that the settings allow, and are left blank."

Ids = Sequence[Sequence[int]]


@dataclass(frozen=True, repr=False)
class Generator:
    """What `jaxgen.load` returns. Sources over `max_tokens` are refused, or cut if `truncate`.

    Attributes:
        defaults: The model's own settings for `make_decoder`, with the `decoder` that it asks for.
        positions: How many tokens the model can read. By default, what the model says.
        clean_up: What its tokenizer does to the spaces of a finished output.
        load_options: Those of `load` that also hold for a second model, as in `fusion=RUN`.
        encoding_bytes: How much a Transformer keeps of the sources that it has read.
        spare_padding: Further positions to pad, if that saves compiling another shape.
        columns: How many a source must have, if the model was trained on a known number.
    """

    model: decoding.StepModel
    source: Vocabulary
    target: Vocabulary
    length_limit: LengthLimit
    max_tokens: int = MAX_TOKENS
    truncate: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    positions: Positions = None  # type: ignore[assignment]
    clean_up: Callable[[str], str] = str
    load_options: Mapping[str, Any] = field(default_factory=dict)
    encoding_bytes: int = 0
    spare_padding: int = 0
    columns: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", self.positions or Positions.of(self.model))

    def __repr__(self) -> str:
        return (
            f"<Generator: {type(self.model).__name__} of {self._size:,} parameters, "
            f"{len(self.source.pieces):,} source and {len(self.target.pieces):,} target pieces>"
        )

    def generate(
        self,
        lines: Iterable[Source],
        decoder: decoding.Decoder | str | None = None,
        *,
        seed: int = 0,
        **settings: Any,
    ) -> list[str]:
        """The best output for each line; a blank line gives a blank.

        A decoder's name and `settings` are those of `--decoder` and `-s`, as in `width=10`.
        """
        return list(self._stream(self._best_texts, lines, decoder, seed=seed, **settings))

    def stream(
        self,
        lines: Iterable[Source],
        decoder: decoding.Decoder | str | None = None,
        *,
        seed: int = 0,
        window: int = WINDOW,
        name: str = "the input",
        token_log_probs: bool = False,
        attention: bool = False,
        **settings: Any,
    ) -> Iterator[list[Output]]:
        """All of each line's outputs, best first, in the order of the lines and in flat memory.

        `name` is the input's name in messages.
        """
        settings |= {"token_log_probs": token_log_probs, "attention": attention}
        return self._stream(self._outputs, lines, decoder, seed, window, name, **settings)

    def _stream(
        self,
        convert: Callable[[Results, Ids, decoding.Decoder], list],
        lines: Iterable[Source],
        decoder: decoding.Decoder | str | None,
        seed: int,
        window: int = WINDOW,
        name: str = "the input",
        **settings: Any,
    ) -> Iterator:
        from jaxgen.generation.decoders import make_decoder  # It imports this module.

        details = {key: settings.pop(key, False) for key in ("token_log_probs", "attention")}
        if settings or decoder is None or isinstance(decoder, str):
            decoder = make_decoder(decoder, settings, self)
        with as_input_errors():
            check_decoder(decoder)
        intake = self.intake(name)

        def search(read: tuple[int, Ids, list[str]]) -> tuple[Ids, Results]:
            first_line, sources, texts = read
            options: dict[str, Any] = {"first_line": first_line, "texts": texts, **details}
            return sources, self.hypotheses(sources, decoder, seed=seed, **options)

        parts = chunks(check_sources(lines, "lines"), window)
        windows = ((intake.lines_read + 1, intake(part), part) for part in parts)
        # Whoever asks for small windows may wait for an answer before giving the next line.
        searched = overlapped(search, windows) if window >= WINDOW else map(search, windows)
        warnings: Counter[str] = Counter()
        for sources, found in searched:
            warnings.update(self._warnings(found, sources))
            yield from convert(found, sources, decoder)
        check_line_counts(decoder, name, intake.lines_read)
        intake.report()
        for warning, count in warnings.items():
            log.warning(warning, count)

    def _warnings(self, found: Results, sources: Ids) -> Iterator[str]:
        """One for each line whose best output is not finished."""
        for places, stack in found.stacks:
            for row in np.flatnonzero(stack.status[:, 0] != decoding.Status.FINISHED):
                source = sources[places[row]]
                if stack.status[row, 0] == decoding.Status.TRUNCATED:
                    is_full = stack.lengths[row, 0] >= self.positions.room(len(source))
                    yield _OUT_OF_POSITIONS if is_full else _AT_LIMIT
                elif not self.is_blank(source):
                    yield _NO_OUTPUT

    def score(self, sources: Sequence[Source], targets: Sequence[str | Output]) -> list[float]:
        """The log-probability of each target, end token included, given its source.

        `Output`s are scored by the ids that were emitted, if those are this model's.
        """
        lines, given = list(check_sources(sources, "sources")), list(items(targets, "targets"))
        is_emitted = all(isinstance(one, Output) for one in given)
        texts = [] if is_emitted else list(check_texts(given, "targets"))
        check_same_length(("sources", len(lines)), ("targets", len(given)))
        if is_emitted:
            rows = [vars(one) | {"line": line, "rank": 1} for line, one in enumerate(given, 1)]
            return score_rows(self, lines, rows, ("sources", "targets"))
        return list(self.stream_scores(zip(lines, texts, strict=True)))

    def stream_scores(
        self, pairs: Iterable[Sequence[str]], names: tuple[str, str] = ("sources", "targets")
    ) -> Iterator[float]:
        """`score` for pairs of a source and a target, in flat memory."""
        read_sources, read_targets = self.intake(names[0]), self.target_intake(names[1])
        for part in chunks(pairs, WINDOW):
            (sources, targets), first_line = zip(*part, strict=True), read_sources.lines_read + 1
            found = self.force(read_sources(sources), read_targets(targets), first_line)
            yield from map(math.fsum, found)
        read_sources.report()
        read_targets.report()

    def keeping_encodings(self, most_bytes: int = GRID_BYTES) -> "Generator":
        """A generator whose Transformer reads each source once, however often it is decoded."""
        return dataclasses.replace(self, encoding_bytes=most_bytes)

    @functools.cached_property
    def _encodings(self) -> Encodings:
        return Encodings(self.model, self.encoding_bytes)

    def default_decoder(self) -> decoding.Decoder:
        """With the model's own settings, or else a beam of 5."""
        from jaxgen.generation.decoders import make_decoder  # It imports this module.

        return make_decoder(None, {}, self)

    @property
    def opening(self) -> tuple[int, ...]:
        """What every output starts with, such as its language's id."""
        return getattr(self.target, "forced", ())

    @property
    def decisive(self) -> tuple:
        """All that decides a search's outputs, but for the decoder and the sources' ids."""
        text = list(self.target.pieces), self.target.special_ids, self.opening, self.clean_up
        return self.model, self.length_limit, self.positions, *text

    def is_blank(self, source: Sequence[int]) -> bool:
        return list(source) == self._blank

    @functools.cached_property
    def _blank(self) -> list[int]:
        return self.source.encode([""])[0]

    def target_pieces(self, text: str) -> list[int]:
        """The ids of an output that starts with this text, after its forced opening."""
        return self.target.encode([text])[0][len(self.opening) : -1]

    def limit(self, decoder: decoding.Decoder, source_length: int) -> int:
        """The most tokens that an output may have."""
        return min(self._wanted(decoder, source_length), self.positions.room(source_length))

    def _max_length(self, decoder: decoding.Decoder, padded_length: int) -> int:
        longest = max(self._wanted(decoder, length) for length in (1, padded_length))
        return min(longest, self.positions.room(1))

    def _wanted(self, decoder: decoding.Decoder, source_length: int) -> int:
        usual, required = self.length_limit(source_length), _required_length(decoder)
        # A short source's limit leaves little to spare, but a fixed one is meant for any output.
        if required >= (1 if self.length_limit.slope > 0 else usual):
            usual = max(usual, required + self.length_limit(1))
        return decoder.max_length or max(usual, room_for_constraints(decoder))

    def intake(self, name: str = "the input") -> Intake:
        longest = self.positions.longest_source
        most = min(self.max_tokens, longest or self.max_tokens)
        return Intake(self.source, name, most, self.truncate, longest, columns=self.columns)

    def target_intake(self, name: str) -> Intake:
        """A target is never cut: its score would be another text's."""
        most = min(max(self.max_tokens, MAX_TOKENS), self.positions.room(0))
        return Intake(self.target, name, most, longest=self.positions.count, is_source=False)

    def search(self, sources: Ids, decoder: decoding.Decoder, **options: Any) -> list[list[Output]]:
        """`hypotheses`, as text."""
        return self._outputs(self.hypotheses(sources, decoder, **options), sources, decoder)

    def outputs(
        self, found: decoding.Hypotheses, decoder: decoding.Decoder, source_length: int = 0
    ) -> list[Output]:
        """One line's hypotheses as text."""
        stack = jax.tree.map(lambda leaf: np.asarray(leaf)[None], found)
        return as_outputs(stack, self._speller(decoder), np.array([source_length]))[0]

    def _outputs(
        self, found: Results, sources: Ids, decoder: decoding.Decoder
    ) -> list[list[Output]]:
        spell, lengths = self._speller(decoder), np.fromiter(map(len, sources), int)
        return found.convert(lambda stack, places: as_outputs(stack, spell, lengths[places]))

    def _best_texts(self, found: Results, _: Ids, decoder: decoding.Decoder) -> list[str]:
        spell = self._speller(decoder)
        return found.convert(lambda all_, _: spell(unpadded(all_.tokens[:, 0], all_.lengths[:, 0])))

    def _speller(self, decoder: decoding.Decoder) -> Callable[[Ids], Iterable[str]]:
        """Under a constraint, the spaces stay as it saw them."""
        if self.clean_up is str or any(isinstance(one, Constraint) for one in decoder.processors):
            return self.target.decode
        return lambda ids: map(self.clean_up, self.target.decode(ids))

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

        def decode(first: int, rows: Ragged, bound: decoding.Decoder, chunk: Chunk) -> Any:
            arguments = self.arguments(chunk, rows, bound, seed, first_line + first)
            lines = first + chunk.places
            said = (texts[i] if texts else self.source.decode([sources[i]])[0] for i in lines)
            return text_stage(decoder, decoding.decode(**arguments, **details), self.target, said)

        stacks = []
        for part, bound in self._with_automata(sources, decoder, first_line, texts):
            rows = Ragged(sources[part])
            work = functools.partial(decode, part.start, rows, bound)
            found = map_chunks(work, rows.lengths, self._load(bound))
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

        def decode(bound: decoding.Decoder, chunk: Chunk) -> Any:
            return decoding.decode(**self.arguments(chunk, Ragged([]), bound, 0, 1), **details)

        for part, bound in self._with_automata(sources, decoder, first_line, texts):
            load = self._load(bound)
            for chunk in spread(list(map(len, sources[part])), load):
                filler = chunk._replace(places=chunk.places[:0])
                run_chunk(functools.partial(decode, bound), filler, load)

    def _load(self, decoder: decoding.Decoder | None = None) -> Load:
        """With no decoder, it is that of scoring targets."""
        where, rows = self._placement, decoder.rows if decoder else 1

        def fitting(length: int) -> int:
            max_length = self._max_length(decoder, length) if decoder else length
            return where.fitting(rows, length, max_length)

        sizes = rows, self._size, self._encodings.token_bytes, self.spare_padding
        return Load(*sizes, where.devices, where.is_sharded, fitting)

    @functools.cached_property
    def _placement(self) -> Placement:
        return Placement(self.model)

    @functools.cached_property
    def _size(self) -> int:
        return sum(map(np.size, jax.tree.leaves(self.model)))

    def _with_automata(
        self, sources: Ids, decoder: decoding.Decoder, first_line: int, texts: Sequence[str] | None
    ) -> Iterator[tuple[slice, decoding.Decoder]]:
        def source_texts() -> Sequence[str]:
            return list(clean_texts(texts, "lines")) if texts else self.source.decode(sources)

        decoder = _with_opening(compiled_stage(decoder), self.opening)
        return with_automata(decoder, self.target, source_texts, first_line)

    def arguments(
        self, chunk: Chunk, sources: Ragged, decoder: decoding.Decoder, seed: int, first_line: int
    ) -> dict[str, Any]:
        """What `decoding.decode` needs for a chunk. A decoder's own `max_length` is the limit."""
        limits = by_length(functools.partial(self.limit, decoder), sources.lengths)
        for place in chunk.places[sources.lengths[chunk.places] == len(self._blank)]:
            limits[place] *= not self.is_blank(sources.lines[place])
        processors = (decoding.BannedTokens(self.target.special_ids), *decoder.processors)
        return {
            "decoder": dataclasses.replace(
                decoder, max_length=self._max_length(decoder, chunk.length), processors=processors
            ),
            "model": self._placement.model_on(chunk.device),
            "sources": chunk.pad(sources, self.source.pad_id),
            "encodings": self._encodings.of(chunk, sources.lines),
            "key": jax.random.key(seed),
            "ids": chunk.take(first_line + np.arange(len(limits))),
            "limits": chunk.take(limits),
            "slots": chunk.slots,
        }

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

        def score(chunk: Chunk) -> jax.Array:
            return decoding.score(
                self._placement.model_on(chunk.device),
                chunk.pad(read, self.source.pad_id),
                chunk.pad(written, self.model.eos_id),
                chunk.take(written.lengths),
                slots=chunk.slots,
                encodings=self._encodings.of(chunk, read.lines),
            )

        found = map_chunks(score, np.maximum(read.lengths, written.lengths), self._load())
        by_pair = dict(zip(distinct, found, strict=True))
        return [by_pair[pair][: len(pair[1])] for pair in pairs]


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
