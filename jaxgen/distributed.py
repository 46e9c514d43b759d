"""Runs one jaxgen command across several hosts. Start the same command on each of them.

python -m jaxgen.distributed train multi30k-de-en --out runs/de-en
"""

import ipaddress
import logging
import os
import socket
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from jaxgen.cli.command import Command, short_errors
from jaxgen.cli.main import main
from jaxgen.console import log, terminal
from jaxgen.errors import InputError

_BIND_ADDRESS = "JAX_COORDINATOR_BIND_ADDRESS"
_SECONDS_TO_FIND = 300  # JAX's own default

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command(cls=Command, context_settings={"allow_interspersed_args": False})
def distributed(
    command: Literal["train", "generate", "score", "ablate"],
    arguments: Annotated[list[str], Argument(help="The command's own.")],
    coordinator: Annotated[
        str | None, Option(metavar="ADDRESS:PORT", help="Host 0 listens there.")
    ] = None,
    hosts: Annotated[int | None, Option(metavar="N", help="How many there are.")] = None,
    host: Annotated[int | None, Option(metavar="I", help="Which one this is, from 0.")] = None,
    cluster: Annotated[
        Literal["slurm", "ompi"] | None, Option(help="Look for no other kind of cluster.")
    ] = None,
) -> None:
    """Run one jaxgen command across several hosts. Start the same command on each of them.

    Under Slurm or Open MPI, and on a TPU VM, leave the first three options out: JAX finds them.
    """
    joining = _cluster(coordinator, hosts, host, cluster)
    # Gloo prints to descriptor 1 as it connects, which would mix with the results.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    if not _join(joining):
        log.addFilter(lambda record: record.levelno > logging.INFO)
        terminal().quiet = True
        sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    # After a failure, an orderly exit would wait for hosts that are waiting for this one.
    try:
        main([command, *arguments])
    except SystemExit as stop:
        if stop.code:
            print(stop.code if isinstance(stop.code, str) else "", file=sys.stderr, flush=True)
            os._exit(stop.code if isinstance(stop.code, int) else 1)
    except Exception:
        traceback.print_exc()
        os._exit(1)


def _cluster(
    coordinator: str | None, hosts: int | None, host: int | None, kind: str | None
) -> dict[str, Any]:
    """The arguments of `jax.distributed.initialize`, which by itself listens on every address."""
    if coordinator is None and hosts is None and host is None:
        coordinator, hosts, host = _detect(kind)
    else:
        kind = "deactivate"
    if coordinator is None or hosts is None or host is None:
        raise InputError("Give all of --coordinator, --hosts and --host, or none.")
    if not coordinator.rpartition(":")[2].isdecimal() or ":" not in coordinator:
        raise InputError("Write --coordinator as ADDRESS:PORT.")
    if not 0 <= host < hosts:
        raise InputError("--host must be at least 0, and less than --hosts.")
    listens_on = os.environ.get(_BIND_ADDRESS, coordinator)
    if host == 0 and _BIND_ADDRESS not in os.environ:
        _check_reachable(coordinator.rpartition(":")[0].strip("[]"))
    return {
        "coordinator_address": coordinator,
        "coordinator_bind_address": listens_on,
        "num_processes": hosts,
        "process_id": host,
        "cluster_detection_method": kind,
    }


def _detect(kind: str | None) -> tuple[str, int, int]:
    """The coordinator, the number of hosts and this one's, as `initialize` would find them."""
    from jax._src.clusters import ClusterEnv

    named = os.environ.get("JAX_COORDINATOR_ADDRESS")
    try:
        coordinator, hosts, host, _ = ClusterEnv.auto_detect_unset_distributed_params(
            named, None, None, None, kind, _SECONDS_TO_FIND
        )
    except KeyError:  # The named kind of cluster has not set its variables.
        coordinator = hosts = host = None
    if coordinator is None or hosts is None or host is None:
        raise InputError("Found no cluster. Give --coordinator, --hosts and --host.")
    return coordinator, hosts, host


def _check_reachable(name: str) -> None:
    try:
        found = {str(entry[4][0]) for entry in socket.getaddrinfo(name, None)}
    except (OSError, UnicodeError):
        raise InputError(
            f"This host cannot resolve '{name}'. Give --coordinator its address."
        ) from None
    # Debian gives a machine's own name a loopback address, which is not the one that others get.
    is_loopback = all(ipaddress.ip_address(address).is_loopback for address in found)
    if is_loopback and name not in (*found, "localhost"):
        log.warning(
            f"On this host '{name}' is a loopback address, so no other machine can join. If others "
            f"must, give --coordinator an address that they reach, or set {_BIND_ADDRESS}."
        )


def _join(cluster: dict[str, Any]) -> bool:
    """Returns whether this host leads."""
    import jax

    from jaxgen import hosts

    # This service would swallow SIGTERM and wait to be polled. We stop instead, and resume later.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(**cluster)
    # The first exchange sets up the connections, and gives up if one host comes to it late.
    hosts.gather(None)
    return hosts.is_leader()


if __name__ == "__main__":
    with short_errors():
        app()
