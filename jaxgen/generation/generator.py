"""A model with its vocabularies: text in, text out."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxgen import decoding
from jaxgen.console import log
from jaxgen.constraints import Constraint
from jaxgen.data.lines import check_same_length
from jaxgen.data.texts import Source, check_sources, check_texts, items
from jaxgen.data.tokens import chunks
from jaxgen.decoding.decoder import check_decoder
from jaxgen.generation.batching import Results
from jaxgen.generation.constraining import check_line_counts
from jaxgen.generation.encodings import GRID_BYTES
from jaxgen.generation.errors import as_input_errors
from jaxgen.generation.intake import MAX_TOKENS, Intake
from jaxgen.generation.outputs import Output, as_outputs, unpadded
from jaxgen.generation.overlap import overlapped
from jaxgen.generation.rescoring import score_rows
from jaxgen.generation.searcher import Ids, Searcher

WINDOW = 4096  # lines that are read, sorted and decoded together
_AT_LIMIT = "%d outputs were truncated at the length limit. Raise the setting max_length."
_OUT_OF_POSITIONS = "%d outputs were truncated where the model's positions end."
_NO_OUTPUT = "%d lines have no output that the settings allow, and are left blank."


@dataclass(frozen=True, repr=False, kw_only=True)
class Generator(Searcher):
    """What `jaxgen.load` returns. Sources over `max_tokens` are refused, or cut if `truncate`.

    Attributes:
        defaults: The model's own settings for `make_decoder`, with the `decoder` that it asks for.
        clean_up: What its tokenizer does to the spaces of a finished output.
        load_options: Those of `load` that also hold for a second model, as in `fusion=RUN`.
        columns: How many a source must have, if the model was trained on a known number.
    """

    max_tokens: int = MAX_TOKENS
    truncate: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    clean_up: Callable[[str], str] = str
    load_options: Mapping[str, Any] = field(default_factory=dict)
    columns: int | None = None

    def __repr__(self) -> str:
        return (
            f"<Generator: {type(self.model).__name__} of {self._weight_count:,} parameters, "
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
        decoder = self._decoder(decoder, settings)
        spell, texts = self._detokenizer(decoder), []

        def best_texts(stack: decoding.Hypotheses, _: Any) -> Iterable[str]:
            return spell(unpadded(stack.tokens[:, 0], stack.lengths[:, 0]))

        for _, found in self._search_windows(lines, decoder, seed):
            texts += found.convert(best_texts)
        return texts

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
        decoder = self._decoder(decoder, settings)
        details = {"token_log_probs": token_log_probs, "attention": attention}
        for sources, found in self._search_windows(lines, decoder, seed, window, name, **details):
            yield from self._outputs(found, sources, decoder)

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

    def default_decoder(self) -> decoding.Decoder:
        """With the model's own settings, or else a beam of 5."""
        return self._decoder(None, {})

    @property
    def decisive(self) -> tuple:
        """All that decides a search's outputs, but for the decoder and the sources' ids."""
        text = list(self.target.pieces), self.target.special_ids, self.opening, self.clean_up
        return self.model, self.length_limit, self.positions, *text

    def target_pieces(self, text: str) -> list[int]:
        """The ids of an output that starts with this text, after its forced opening."""
        return self.target.encode([text])[0][len(self.opening) : -1]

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
        return as_outputs(stack, self._detokenizer(decoder), np.array([source_length]))[0]

    def _decoder(
        self, decoder: decoding.Decoder | str | None, settings: Mapping[str, Any]
    ) -> decoding.Decoder:
        from jaxgen.generation.decoders import make_decoder  # It imports this module.

        if settings or decoder is None or isinstance(decoder, str):
            return make_decoder(decoder, settings, self)
        with as_input_errors():
            check_decoder(decoder)
        return decoder

    def _search_windows(
        self,
        lines: Iterable[Source],
        decoder: decoding.Decoder,
        seed: int,
        window: int = WINDOW,
        name: str = "the input",
        **details: Any,
    ) -> Iterator[tuple[Ids, Results]]:
        """Each window's sources and hypotheses. What was odd is reported after the last."""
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
            yield sources, found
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

    def _outputs(
        self, found: Results, sources: Ids, decoder: decoding.Decoder
    ) -> list[list[Output]]:
        spell, lengths = self._detokenizer(decoder), np.fromiter(map(len, sources), int)
        return found.convert(lambda stack, places: as_outputs(stack, spell, lengths[places]))

    def _detokenizer(self, decoder: decoding.Decoder) -> Callable[[Ids], Iterable[str]]:
        """From ids to texts. Spaces are not cleaned up where that could break a constraint."""
        if self.clean_up is str or any(isinstance(one, Constraint) for one in decoder.processors):
            return self.target.decode
        return lambda ids: map(self.clean_up, self.target.decode(ids))
