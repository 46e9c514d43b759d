"""Two machines, `a` and `b`, made of namespaces, with a real Slurm or real ssh between them.

One cable joins them, and there is no route anywhere else. Each has its own `/run` and its own disk.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

ADDRESSES = {"a": "192.0.2.1", "b": "192.0.2.2"}

SET_UP = """
set -e
hostname {name}
mount -t tmpfs tmpfs /run
mkdir /run/sshd /run/munge
mount --bind {own}/boot_id /proc/sys/kernel/random/boot_id  # XLA tells machines apart by it.
mount --bind {own}/hosts /etc/hosts
mount --bind {own}/disk {disk}
ip link set lo up
touch {own}/up
exec sleep infinity
"""
SLURM = """
ClusterName=test
SlurmctldHost=a
SlurmUser=root
AuthInfo=cred_expire=5
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=5
MessageTimeout=60
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=a,b CPUs=2
PartitionName=main Nodes=ALL Default=YES
"""
SSHD = """
HostKey {home}/key
AuthorizedKeysFile {home}/key.pub
PasswordAuthentication no
PermitUserRC no
StrictModes no
SetEnv {variables}
"""
SSH = """
IdentityFile {home}/key
IdentitiesOnly yes
UserKnownHostsFile {home}/known_hosts
BatchMode yes
"""


def wait_for(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def two_machines(*programs):
    needed = ["unshare", "nsenter", "ip", *programs]
    if not all(map(shutil.which, needed)) or os.geteuid():
        pytest.skip(f"needs root, and {', '.join(needed)}")
    if subprocess.run(["unshare", "--net", "--mount", "--uts", "true"]).returncode:
        pytest.skip("may not make namespaces")
    with ExitStack() as stack:
        yield Machines(stack)


class Machines:
    """On each machine, `disk` is a folder of its own. From outside, that is `disks[name]`."""

    def __init__(self, stack):
        self._stack = stack
        self.home = home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.disk, self.disks = home / "disk", {name: home / name / "disk" for name in ADDRESSES}
        self.disk.mkdir()
        self._variables = {
            "HOME": home,
            "JAX_PLATFORMS": "cpu",
            "JAX_COMPILATION_CACHE_DIR": os.environ["JAX_COMPILATION_CACHE_DIR"],
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
            "PYTHON": sys.executable,
            "PYTHONPATH": Path(__file__).parents[1],
            "SLURM_CONF": home / "slurm.conf",
            "PATH": f"{home}/bin:{os.environ['PATH']}",
        }
        self._pids = {name: self._boot(name) for name in ADDRESSES}
        peer = "peer", "name", "cable", "netns", self._pids["b"]
        self.run("a", "ip", "link", "add", "cable", "type", "veth", *peer, check=True)
        for name, address in ADDRESSES.items():
            self.run(name, "ip", "address", "add", f"{address}/24", "dev", "cable", check=True)
            self.run(name, "ip", "link", "set", "cable", "up", check=True)

    def inside(self, name):
        """The words to put before a command, so that it runs on that machine, in `disk`."""
        enter = "nsenter", f"--target={self._pids[name]}", "--net", "--mount", "--uts"
        return [*enter, "env", f"--chdir={self.disk}", *self._assignments()]

    def run(self, name, *command, **options):
        words = list(map(str, [*self.inside(name), *command]))
        options = {"stdin": subprocess.DEVNULL, "timeout": 800} | options
        done = subprocess.run(words, capture_output=True, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()  # Any CR stays.
        return done

    def start(self, *command):
        """It is stopped with the machines."""
        process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL)
        self._stack.callback(process.wait, 60)
        self._stack.callback(process.terminate)
        return process

    def start_ssh(self):
        home = self.home
        self.run("a", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key", check=True)
        variables = " ".join(f'"{each}"' for each in self._assignments())
        (home / "sshd_config").write_text(SSHD.format(home=home, variables=variables))
        (home / "ssh_config").write_text(SSH.format(home=home))
        (home / "known_hosts").write_text(f"* {(home / 'key.pub').read_text()}")
        (ssh := home / "bin" / "ssh").parent.mkdir()
        ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {home}/ssh_config "$@"\n')
        ssh.chmod(0o755)
        for name in ADDRESSES:
            self.start(*self.inside(name), shutil.which("sshd"), "-De", "-f", home / "sshd_config")
        wait_for(lambda: not any(self.run("a", ssh, to, "true").returncode for to in ADDRESSES), 60)

    def start_slurm(self):
        (self.home / "slurm.conf").write_text(SLURM)
        (key := self.home / "munge.key").touch(0o600)
        key.write_bytes(os.urandom(128))
        for name in ADDRESSES:
            self.start(
                *self.inside(name), "munged", "-F", f"--key-file={key}", "--seed-file=/run/s"
            )
        wait_for(lambda: not any(self.run(on, "munge", "-n").returncode for on in ADDRESSES), 60)
        self.start(*self.inside("a"), "slurmctld", "-D")
        for name in ADDRESSES:
            self.start(*self.inside(name), "slurmd", "-D")
        wait_for(lambda: self.run("a", "sinfo", "-ho", "%D %t").stdout == "2 idle\n", 90)
        self._stack.callback(wait_for, lambda: not self.run("a", "squeue", "-h").stdout, 90)
        self._stack.callback(self.run, "a", "scancel", "--partition=main")

    def _assignments(self):
        return [f"{key}={value}" for key, value in self._variables.items()]

    def _boot(self, name):
        own = self.home / name
        self.disks[name].mkdir(parents=True)
        (own / "boot_id").write_text(f"{uuid.uuid4()}\n")
        # To `a` alone, its other name `head` is a loopback address, as Debian would have it.
        head = "127.0.1.1" if name == "a" else ADDRESSES["a"]
        names = {"localhost": "127.0.0.1", **ADDRESSES, "head": head}
        (own / "hosts").write_text("".join(f"{ip} {each}\n" for each, ip in names.items()))
        script = SET_UP.format(name=name, own=own, disk=self.disk)
        process = self.start("unshare", "--net", "--mount", "--uts", "sh", "-c", script)
        wait_for(lambda: (own / "up").exists() or process.poll() is not None)
        assert process.poll() is None
        return process.pid
