"""A model with its vocabularies: text in, text out."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxgen import decoding
from jaxgen.console import log
from jaxgen.data.lines import check_same_length
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.texts import clean_texts
from jaxgen.data.tokens import chunks
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding.decoder import check_decoder
from jaxgen.generation.batching import Chunk, map_chunks, spread
from jaxgen.generation.constraining import check_line_counts, with_automata
from jaxgen.generation.errors import as_input_errors
from jaxgen.generation.intake import MAX_TOKENS, Intake
from jaxgen.generation.mbr_utilities import with_text_utility
from jaxgen.generation.outputs import Output, as_outputs

WINDOW = 4096  # lines that are read, sorted and decoded together

Ids = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Generator:
    """What `jaxgen.load` returns. Sources over `max_tokens` are refused, or cut if `truncate`."""

    model: decoding.StepModel
    source: Vocabulary
    target: Vocabulary
    length_limit: LengthLimit
    max_tokens: int = MAX_TOKENS
    truncate: bool = False

    def generate(
        self, lines: Iterable[str], decoder: decoding.Decoder | None = None, *, seed: int = 0
    ) -> list[str]:
        """The best output for each line; a blank line gives a blank. By default, a beam of 5."""
        return [outputs[0].text for outputs in self.stream(lines, decoder, seed=seed)]

    def stream(
        self,
        lines: Iterable[str],
        decoder: decoding.Decoder | None = None,
        *,
        seed: int = 0,
        window: int = WINDOW,
        name: str = "the input",
        **details: bool,
    ) -> Iterator[list[Output]]:
        """All of each line's outputs, best first, in the order of the lines and in flat memory.

        `details` are `token_log_probs` and `attention`. `name` is the input's name in messages.
        """
        decoder = decoder or decoding.Beam()
        with as_input_errors():
            check_decoder(decoder)
        intake = self.intake(name)
        truncated = failed = 0
        for part in chunks(clean_texts(lines, "lines"), window):
            first_line = intake.lines_read + 1
            sources = intake(part)
            found = self.search(
                sources, decoder, seed=seed, first_line=first_line, texts=part, **details
            )
            for source, outputs in zip(sources, found, strict=True):
                truncated += outputs[0].status == "truncated"
                failed += outputs[0].status == "empty" and not _is_blank(source)
                yield outputs
        check_line_counts(decoder, name, intake.lines_read)
        intake.report()
        if truncated:
            log.warning(
                "%d outputs were truncated at the length limit. Set it with -s max_length=N.",
                truncated,
            )
        if failed:
            log.warning(
                "%d lines have no output that the settings allow, and are left blank.", failed
            )

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The log-probability of each target, end token included, given its source."""
        sources, targets = (
            list(clean_texts(sources, "sources")),
            list(clean_texts(targets, "targets")),
        )
        check_same_length(("sources", len(sources)), ("targets", len(targets)))
        return list(self.stream_scores(zip(sources, targets, strict=True)))

    def stream_scores(
        self, pairs: Iterable[Sequence[str]], names: tuple[str, str] = ("sources", "targets")
    ) -> Iterator[float]:
        """`score` for pairs of a source and a target, in flat memory."""
        read_sources, read_targets = self.intake(names[0]), self.target_intake(names[1])
        for part in chunks(pairs, WINDOW):
            sources, targets = zip(*part, strict=True)
            yield from map(math.fsum, self.force(read_sources(sources), read_targets(targets)))
        read_sources.report()
        read_targets.report()

    def intake(self, name: str = "the input") -> Intake:
        return Intake(self.source, name, self.max_tokens, self.truncate)

    def target_intake(self, name: str) -> Intake:
        """A target is never cut: its score would be another text's."""
        return Intake(self.target, name, max(self.max_tokens, MAX_TOKENS))

    def search(self, sources: Ids, decoder: decoding.Decoder, **options: Any) -> list[list[Output]]:
        """`hypotheses`, as text."""
        found = zip(self.hypotheses(sources, decoder, **options), sources, strict=True)
        return [as_outputs(one, self.target, len(source)) for one, source in found]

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
    ) -> list[Any]:
        """The one routine that decodes a corpus, given as ids: what `decode` gives for each line.

        A transducer reads `texts`, or else the ids as text, which have lost what was unknown.
        """

        def decode(part: slice, bound: decoding.Decoder, chunk: Chunk) -> Any:
            arguments = self.arguments(chunk, sources[part], bound, seed, first_line + part.start)
            return decoding.decode(**arguments, **details)

        found = []
        for part, bound in self._with_automata(sources, decoder, first_line, texts):
            lengths = list(map(len, sources[part]))
            found += map_chunks(functools.partial(decode, part, bound), lengths, decoder.rows)
        return found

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
        for part, bound in self._with_automata(sources, decoder, first_line, texts):
            for device, chunk in spread(list(map(len, sources[part])), decoder.rows):
                filler = self.arguments(chunk._replace(places=[]), [], bound, 0, 1)
                with jax.default_device(device):
                    decoding.decode(**filler, **details)

    def _with_automata(
        self, sources: Ids, decoder: decoding.Decoder, first_line: int, texts: Sequence[str] | None
    ) -> Iterator[tuple[slice, decoding.Decoder]]:
        def source_texts() -> Sequence[str]:
            return texts or self.source.decode(sources)

        return with_automata(decoder, self.target, self.model.eos_id, source_texts, first_line)

    def arguments(
        self, chunk: Chunk, sources: Ids, decoder: decoding.Decoder, seed: int, first_line: int
    ) -> dict[str, Any]:
        """What `decoding.decode` needs for a chunk. A decoder's own `max_length` is the limit."""

        least = _required_length(decoder) + self.length_limit(1)

        def limit(source_length: int) -> int:
            return decoder.max_length or max(self.length_limit(source_length), least)

        limits = np.zeros(chunk.size, np.int32)
        for row, place in enumerate(chunk.places):
            limits[row] = 0 if _is_blank(sources[place]) else limit(len(sources[place]))
        processors = (decoding.BannedTokens(self.target.special_ids), *decoder.processors)
        decoder = with_text_utility(decoder, self.target)
        return {
            "decoder": dataclasses.replace(
                decoder, max_length=limit(chunk.length), processors=processors
            ),
            "model": self.model,
            "sources": chunk.pad(sources, self.source.pad_id),
            "key": jax.random.key(seed),
            "ids": chunk.take(range(first_line, first_line + len(sources))),
            "limits": limits,
            "slots": chunk.slots,
        }

    def force(self, sources: Ids, targets: Ids) -> list[np.ndarray]:
        """The log-probability of each token of each target, given as ids."""
        target_lengths = list(map(len, targets))

        def score(chunk: Chunk) -> jax.Array:
            return decoding.score(
                self.model,
                chunk.pad(sources, self.source.pad_id),
                chunk.pad(targets, self.target.pad_id),
                chunk.take(target_lengths),
                slots=chunk.slots,
            )

        found = map_chunks(score, list(map(max, map(len, sources), target_lengths)), rows=1)
        return [row[:length] for row, length in zip(found, target_lengths, strict=True)]


def _required_length(decoder: decoding.Decoder) -> int:
    """How many tokens the settings demand, whatever the source."""
    required = [0]
    for processor in decoder.processors:
        if isinstance(processor, decoding.MinLength):
            required.append(processor.length)
        elif isinstance(processor, decoding.ForcedPrefix):
            required.append(np.shape(processor.tokens)[-1])
    return max(required)


def _is_blank(source: Sequence[int]) -> bool:
    return len(source) == 1
