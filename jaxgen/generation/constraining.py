"""Where a decoder's constraints on text meet a vocabulary and the lines of a corpus."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

from jaxgen.constraints import Constraint, PerLine, Speller, compile_in_groups
from jaxgen.data.lines import check_same_length
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding import Automaton, Decoder
from jaxgen.errors import InputError


def with_automata(
    decoder: Decoder,
    target: Vocabulary,
    source_texts: Callable[[], Sequence[str]],
    first_line: int,
) -> Iterator[tuple[slice, Decoder]]:
    """Runs of lines, each with a decoder whose constraints have become one automaton.

    It stands where the first of them stood, so that later processors choose among what it allows.
    """
    constraints = [each for each in decoder.processors if isinstance(each, Constraint)]
    if not constraints:
        yield slice(0, None), decoder
        return
    others = [each for each in decoder.processors if not isinstance(each, Constraint)]
    place = [isinstance(each, Constraint) for each in decoder.processors].index(True)
    speller = _speller(target)  # type: ignore[arg-type]
    for part, automaton in compile_in_groups(constraints, speller, source_texts(), first_line):
        processors = (*others[:place], automaton, *others[place:])
        yield part, dataclasses.replace(decoder, processors=processors)


def room_for_constraints(decoder: Decoder) -> int:
    """The tokens that a default length limit must leave, for a decoder from `with_automata`."""
    return max((p.room for p in decoder.processors if isinstance(p, Automaton)), default=0)


def check_line_counts(decoder: Decoder, name: str, lines: int) -> None:
    for each in decoder.processors:
        if isinstance(each, PerLine):
            check_same_length((each.name, len(each.lines)), (name, lines))


@functools.lru_cache(maxsize=4)
def _speller(target: Vocabulary) -> Speller:
    if getattr(target, "decomposes", False):
        raise InputError(
            "Constraints read whole letters, and this run writes jamo and accents apart. "
            "Train it with vocabulary.decompose_target=false."
        )
    return Speller(
        target.piece_bytes,
        target.eos_ids,
        target.special_ids,
        drops_opening_space=target.drops_opening_space,
        opening_ids=getattr(target, "opening", ()),
        # Some BARTs were trained to write their tokenizer's `<s>`, and others were not.
        opening_is_optional=not getattr(target, "forced", ()),
        continues_text=getattr(target, "continues_text", False),
    )
