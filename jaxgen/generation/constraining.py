"""Where a decoder's constraints on text meet a vocabulary and the lines of a corpus."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

from jaxgen.constraints import Constraint, PerLine, Speller, compile_in_groups
from jaxgen.data.lines import check_same_length
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding import Decoder


def with_automata(
    decoder: Decoder,
    target: Vocabulary,
    eos_id: int,
    source_texts: Callable[[], Sequence[str]],
    first_line: int,
) -> Iterator[tuple[slice, Decoder]]:
    """Runs of lines, each with a decoder whose constraints have become one automaton."""
    constraints = [each for each in decoder.processors if isinstance(each, Constraint)]
    if not constraints:
        yield slice(0, None), decoder
        return
    others = [each for each in decoder.processors if not isinstance(each, Constraint)]
    speller = _speller(target, eos_id)  # type: ignore[arg-type]
    for part, automaton in compile_in_groups(constraints, speller, source_texts(), first_line):
        yield part, dataclasses.replace(decoder, processors=(*others, automaton))


def check_line_counts(decoder: Decoder, name: str, lines: int) -> None:
    for each in decoder.processors:
        if isinstance(each, PerLine):
            check_same_length((each.name, len(each.lines)), (name, lines))


@functools.lru_cache(maxsize=4)
def _speller(target: Vocabulary, eos_id: int) -> Speller:
    return Speller(target.pieces, eos_id, target.special_ids)
