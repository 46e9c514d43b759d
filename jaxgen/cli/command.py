"""What every command does with an option given twice, and with an error."""

import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer.core import TyperCommand

from jaxgen import user_code
from jaxgen.cli import process
from jaxgen.data.output import check_local
from jaxgen.errors import InputError, arguments_spelt

_DECODING = "generate", "ablate", "inspect"


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left alone, an option that takes one value would silently take the last."""
        try:
            _, _, given = self.make_parser(ctx).parse_args(list(args))
        except Exception as error:  # typer does not export the class for an unknown option.
            if (flag := getattr(error, "option_name", None)) and self.name in _DECODING:
                _point_to_setting(flag)
            raise
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{names} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        for name in ("out", "output"):  # Before anything slow is imported or loaded.
            check_local(ctx.params.get(name))
        try:
            with arguments_spelt(self._flag):
                return super().invoke(ctx)
        except EOFError:  # typer would take it for the end of a prompt, and only say "Aborted".
            sys.exit(traceback.format_exc())

    def _flag(self, name: str) -> str:
        """The option for the Python argument of that name: `--ref-column` for `ref_columns`."""
        flags = {one.name: max(one.opts, key=len) for one in self.params if one.opts[0][0] == "-"}
        return flags.get(name, "--" + name.replace("_", "-"))


def _point_to_setting(flag: str) -> None:
    from jaxgen.decoding.other_names import our_name

    if ours := our_name(flag):
        raise InputError(f"Unknown option {flag}. Use {ours}. A setting is given as -s KEY=VALUE.")


class TrainingCommand(Command):
    def invoke(self, ctx: Any) -> Any:
        process.keep_freed_memory()
        return super().invoke(ctx)


@contextmanager
def short_errors() -> Iterator[None]:
    """No traceback for bad input or a lack of resources. An error in code keeps its own."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if user_code.is_to_blame(error):
            raise
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            sys.exit(f"Error: {place}{error.strerror or error}.")
        # XLA's own kind of error cannot be named without importing jax.
        if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
            sys.exit("Error: Out of memory. Try a smaller model, batch, width or length.")
        raise
