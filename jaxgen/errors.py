"""The error that is the user's to fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy, in a line or two."""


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
        f'{purpose} needs an extra. In your clone of jaxgen: pip install ".[{extra}]"'
    )


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Around calls of `jaxgen.decoding`, which refuses bad settings with a plain `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
