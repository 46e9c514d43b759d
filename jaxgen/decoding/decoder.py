"""A decoder says how to search one example. The driver owns the loop and the batch."""

import dataclasses
import inspect
from typing import Any, ClassVar, Self

from jaxtyping import Array, Bool

from jaxgen.decoding.driver import SourceBatch, drive
from jaxgen.decoding.objectives.base import LENGTH_PENALTIES, Objective, Term
from jaxgen.decoding.other_names import our_name
from jaxgen.decoding.part import DecodingError, Part, choice, integer, number
from jaxgen.decoding.processors.base import Processor
from jaxgen.decoding.task import Task

MAX_LENGTH = 65_536
MAX_ROWS = 16_384
MAX_TOTAL_TOKENS = 2**23  # in all of one example's hypotheses


class Decoder(Part):
    """Subclasses give `start`, `advance`, `done` and `finish`, or else their own `run`.

    The search state is any pytree of fixed shapes. `advance` is called at least once. It may be
    called again after `done`, while other examples go on, and what it then returns is ignored.

    A class that never reads `task.key` says so with `class Mine(Decoder, random=False)`.
    """

    reads_key: ClassVar[bool] = True

    max_length: int | None = integer(default=None, high=MAX_LENGTH)
    processors: tuple[Processor, ...] = ()

    def __new__(cls, *_: Any, **given: Any) -> Self:
        for key in filter(our_name, given):
            if key not in inspect.signature(cls.__init__).parameters:
                raise DecodingError(f"{cls.__name__} has no setting '{key}'. Use {our_name(key)}.")
        return super().__new__(cls)

    def __init_subclass__(cls, random: bool = True) -> None:
        super().__init_subclass__()
        cls.reads_key = random  # Not inherited: a subclass of a beam may well add noise.

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("processors", tuple_of(Processor, "processors", self.processors))
        if self.rows * (self.max_length or 1) > MAX_TOTAL_TOKENS:
            raise DecodingError(
                f"With {self.rows} hypotheses, max_length must be from 1 to "
                f"{MAX_TOTAL_TOKENS // self.rows}, not {self.max_length}."
            )

    @property
    def rows(self) -> int:
        """How many prefixes of one example the model extends at each step."""
        return 1

    @property
    def objective(self) -> Objective:
        return Objective()

    def start(self, task: Task) -> Any:
        raise NotImplementedError

    def advance(self, task: Task, search: Any) -> Any:
        raise NotImplementedError

    def done(self, task: Task, search: Any) -> Bool[Array, ""]:
        raise NotImplementedError

    def finish(self, task: Task, search: Any) -> Any:
        """The example's `Hypotheses`."""
        raise NotImplementedError

    def run(self, batch: SourceBatch) -> Any:
        """Decode a whole batch. A decoder with several stages runs each of them here."""
        return drive(self, batch)

    def nested[Inner: Decoder](self, inner: Inner) -> Inner:
        """Another decoder, under this one's `max_length` and processors."""
        processors = self.processors + inner.processors
        return dataclasses.replace(inner, max_length=self.max_length, processors=processors)


class RankingDecoder(Decoder):
    """A decoder that ranks by `total / length_penalty(length, alpha)`, plus any `terms`."""

    alpha: float = number(default=1.0, low=-10, high=10)
    length_penalty: str = choice(default="power", among=LENGTH_PENALTIES)
    terms: tuple[Term, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("terms", tuple_of(Term, "terms", self.terms))

    @property
    def objective(self) -> Objective:
        return Objective(alpha=self.alpha, length_penalty=self.length_penalty, terms=self.terms)


def check_decoder(decoder: Any) -> None:
    if not isinstance(decoder, Decoder):
        raise DecodingError(f"Give a decoder such as decoding.Beam(width=5), not {decoder!r:.80}.")


def tuple_of(kind: type, name: str, parts: Any) -> tuple:
    if not isinstance(parts, tuple | list) or not all(isinstance(part, kind) for part in parts):
        raise DecodingError(f"{name} must be a tuple of {kind.__name__} objects, not {parts!r}.")
    return tuple(parts)
