"""A real Slurm of one node, in a network namespace of its own that has only loopback."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=5
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=1
PartitionName=main Nodes=ALL Default=YES
"""


@contextmanager
def slurm_cluster():
    """Yields the words to put before a command, so that it runs on the cluster's login node."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        (home / "slurm.conf").write_text(CONFIG.format(host=host, home=home))
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        log = stack.enter_context((home / "daemons.log").open("w"))

        def start(*command):
            process = subprocess.Popen(command, stdout=log, stderr=log)
            stack.callback(process.wait, 30)
            stack.callback(process.terminate)
            return process

        def wait_for(condition):
            deadline = time.monotonic() + 60
            while not condition():
                assert time.monotonic() < deadline, (home / "daemons.log").read_text()
                time.sleep(0.2)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = (f"--{option}={home}/munge.{name}" for option, name in files.items())
        munge = start("unshare", "--net", "munged", "--foreground", *options)
        wait_for((home / "munge.socket").exists)
        inside = ["nsenter", f"--net=/proc/{munge.pid}/ns/net", "env"]
        inside.append(f"SLURM_CONF={home}/slurm.conf")

        def output(*command):
            return subprocess.run([*inside, *command], capture_output=True, text=True).stdout

        output("ip", "link", "set", "lo", "up")
        # getaddrinfo finds nothing on a machine whose only address is 127.0.0.1.
        output("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        start(*inside, "slurmctld", "-D")
        start(*inside, "slurmd", "-D")
        wait_for(lambda: "idle" in output("sinfo", "--noheader"))
        try:
            yield inside
        finally:
            output("scancel", "--partition=main")
            wait_for(lambda: not output("squeue", "--noheader"))
