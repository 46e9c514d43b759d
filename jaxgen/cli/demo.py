from pathlib import Path
from typing import Annotated

from typer import Option


def demo(
    out: Annotated[Path | None, Option(help="Keep the trained run in this folder.")] = None,
) -> None:
    """Train a small model offline, and compare greedy and beam search on it."""
    from jaxgen import demo

    demo.demo(out)
