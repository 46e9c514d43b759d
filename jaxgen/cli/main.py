"""The entry point, and the list of commands."""

import logging
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from jaxgen import __version__
from jaxgen.cli import process
from jaxgen.cli.ablate import ablate
from jaxgen.cli.average import average
from jaxgen.cli.command import Command, TrainingCommand, short_errors
from jaxgen.cli.demo import demo
from jaxgen.cli.evaluate import evaluate
from jaxgen.cli.export import export
from jaxgen.cli.generate import generate
from jaxgen.cli.inspect import inspect
from jaxgen.cli.rerank import rerank
from jaxgen.cli.save import save
from jaxgen.cli.score import score
from jaxgen.cli.summarize import summarize
from jaxgen.cli.sweep import sweep
from jaxgen.cli.train import train
from jaxgen.console import log

app = typer.Typer(
    help="Train text generators, search them and score them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for trains in (demo, train, sweep):
    app.command(cls=TrainingCommand)(trains)
for command in (
    generate,
    score,
    rerank,
    evaluate,
    ablate,
    inspect,
    average,
    save,
    summarize,
    export,
):
    app.command(cls=Command)(command)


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


def main(arguments: Sequence[str] | None = None) -> None:
    process.set_up()
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_Notes()], False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with short_errors():
        app(arguments)
