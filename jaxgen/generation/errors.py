"""Where the errors of `jaxgen.decoding`, which knows no other package, become the user's."""

from collections.abc import Iterator
from contextlib import contextmanager

from jaxgen.decoding import DecodingError
from jaxgen.errors import InputError


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Any other error, such as one in the user's own decoder, keeps its traceback."""
    try:
        yield
    except DecodingError as error:
        raise InputError(str(error)) from error
