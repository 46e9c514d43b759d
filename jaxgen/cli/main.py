"""The entry point: the commands, and errors without tracebacks."""

import logging
import signal
import sys
from typing import Annotated

import typer

from jaxgen import __version__
from jaxgen.cli import process
from jaxgen.cli.ablate import ablate
from jaxgen.cli.demo import demo
from jaxgen.cli.evaluate import evaluate
from jaxgen.cli.export import export
from jaxgen.cli.generate import generate
from jaxgen.cli.inspect import inspect
from jaxgen.cli.score import score
from jaxgen.cli.summarize import summarize
from jaxgen.cli.sweep import sweep
from jaxgen.cli.train import train
from jaxgen.errors import InputError, arguments_spelt

app = typer.Typer(
    help="Train text generators, search them and score them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, train, generate, score, evaluate, ablate, inspect, summarize, sweep, export):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jaxgen {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream to print above itself.
        print(record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    process.set_up()
    if sys.argv[1:2] in (["train"], ["sweep"], ["demo"]):
        process.keep_freed_memory()
    log = logging.getLogger("jaxgen")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_Notes()], False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with arguments_spelt(lambda name: "--" + name.replace("_", "-")):
            app()
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}.")
    except (MemoryError, RuntimeError) as error:
        # XLA's own kind of error cannot be named without importing jax.
        if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        sys.exit("Error: Out of memory. Try a smaller model, batch, width or length.")
