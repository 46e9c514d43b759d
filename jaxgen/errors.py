"""The error that is the user's to fix."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=str)


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy, in a line or two."""


def argument(name: str) -> str:
    """What a message calls a Python argument: its name, or the caller's own word for it."""
    return _spelling.get()(name)


@contextmanager
def arguments_spelt(spelling: Callable[[str], str | None]) -> Iterator[None]:
    """Inside, `argument` asks `spelling` first. The command line makes flags of names this way."""
    outer = _spelling.get()
    token = _spelling.set(lambda name: spelling(name) or outer(name))
    try:
        yield
    finally:
        _spelling.reset(token)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, which offers the nearest known one or else lists them all."""
    choices = list(known)
    # A dotted key is often given without its group.
    spellings = {choice.rpartition(".")[2]: choice for choice in reversed(choices)}
    spellings |= {choice: choice for choice in choices}
    nearest = [spellings[match] for match in difflib.get_close_matches(str(name), spellings, n=1)]
    remedy = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} '{name}'. {remedy}")


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(
        f'{purpose} needs an extra. In your clone of jaxgen: pip install ".[{extra}]". '
        "If you installed a wheel, put its path in place of the dot."
    )
