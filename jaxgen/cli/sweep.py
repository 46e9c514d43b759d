from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from jaxgen.cli.options import LatexColumns, Overrides


def sweep(
    plan: Annotated[Path, Argument(metavar="YAML", help="Such as launch/sweeps/smoke.yaml.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the results. A rerun resumes there.")],
    executor: Annotated[Literal["local", "slurm"], Option(help="Where trials run.")] = "local",
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check the trials, and list them with their status.")
    ] = False,
    latex_columns: LatexColumns = "",
) -> None:
    """Train, decode and score every trial of a grid or a random search."""
    import jaxgen
    from jaxgen.reports.table import show
    from jaxgen.sweeps.plan import read_flags

    settings = read_flags(overrides or [])
    result = jaxgen.sweep(
        plan,
        out=out,
        executor=executor,
        settings=settings,
        dry_run=dry_run,
        latex_columns=latex_columns,
    )
    show(result.text)
    if result.errors and not dry_run:
        raise Exit(1)
