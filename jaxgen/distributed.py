"""Runs one jaxgen command across several hosts. Start the same command on each of them.

python -m jaxgen.distributed train multi30k-de-en --out runs/de-en
"""

import argparse
import logging
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from jaxgen.console import log, terminal


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m jaxgen.distributed",
        description=__doc__,
        epilog="Under Slurm or Open MPI, and on a TPU VM, leave the options out: JAX finds them.",
    )
    parser.add_argument("--coordinator", metavar="ADDRESS:PORT", help="host 0 listens there")
    parser.add_argument("--hosts", type=int, metavar="N", help="how many there are")
    parser.add_argument("--host", type=int, metavar="I", help="which one this is, from 0")
    parser.add_argument("command", choices=("train", "generate", "score"))
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if (given.coordinator, given.hosts, given.host).count(None) not in (0, 3):
        parser.error("give all of --coordinator, --hosts and --host, or none.")
    if given.coordinator is not None:
        if not given.coordinator.rpartition(":")[2].isdecimal() or ":" not in given.coordinator:
            parser.error("write --coordinator as ADDRESS:PORT.")
        if not 0 <= given.host < given.hosts:
            parser.error("--host must be at least 0, and less than --hosts.")
    return given


def _join(given: argparse.Namespace) -> bool:
    """Returns whether this host leads."""
    import jax

    from jaxgen import hosts

    options: dict[str, Any] = {}
    if given.coordinator is not None:
        options = {
            "coordinator_address": given.coordinator,
            "coordinator_bind_address": given.coordinator,
            "num_processes": given.hosts,
            "process_id": given.host,
            "cluster_detection_method": "deactivate",
        }
    # This service would catch SIGTERM, for a loop that asks after it. Ours simply resumes.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**options)
    except ValueError as error:
        sys.exit(f"Error: found no cluster ({error}) Give --coordinator, --hosts and --host.")
    # The first exchange sets up the connections, and gives up if one host comes to it late.
    hosts.gather(None)
    return hosts.is_leader()


def main() -> None:
    given = _parse()
    from jaxgen.cli.main import main as run_command

    # The collectives greet on descriptor 1, which would mix with the results.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    if not _join(given):
        log.addFilter(lambda record: record.levelno > logging.INFO)
        terminal().quiet = True
        sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    sys.argv = ["jaxgen", given.command, *given.arguments]
    # After a failure, an orderly exit would wait for hosts that are waiting for this one.
    try:
        run_command()
    except SystemExit as stop:
        if stop.code:
            print(stop.code if isinstance(stop.code, str) else "", file=sys.stderr, flush=True)
            os._exit(stop.code if isinstance(stop.code, int) else 1)
    except Exception:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main()
