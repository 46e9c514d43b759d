"""Four simulated devices, and two simulated machines on loopback, against one device."""

import ipaddress
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid

import pytest

import jaxgen
from jaxgen import decoding
from tests.toy_corpus import as_flags, toy_pairs
from tests.training.runs import contents
from tests.training.spread import SHORT, assert_close_run, forget_last_checkpoint

pytestmark = pytest.mark.slow

# XLA tells machines apart by their boot ids. In a mount namespace, a process can have its own.
WITH_BOOT_ID = (
    *("unshare", "--mount", "sh", "-c"),
    'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"',
)


def start(*arguments, devices, prefix=()):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*prefix, sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, **pipes)


def finish(*processes):
    try:
        outputs = [process.communicate(timeout=250) for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [
        subprocess.CompletedProcess(process.args, process.returncode, *output)
        for process, output in zip(processes, outputs, strict=True)
    ]


def on_four_devices(*arguments):
    [done] = finish(start("jaxgen", *arguments, devices=4))
    assert done.returncode == 0, done.stderr
    return done


def on_two_hosts(first, second):
    """Takes each host's arguments. Each has two devices."""
    # The collectives listen on the address of the machine's own name.
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("this machine's name is not a loopback address")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    common = "jaxgen.distributed", "--coordinator", address, "--hosts", 2, "--host"
    with tempfile.NamedTemporaryFile("w") as boot_id:
        print(uuid.uuid4(), file=boot_id, flush=True)
        elsewhere = *WITH_BOOT_ID, boot_id.name
        if not shutil.which("unshare") or subprocess.run([*elsewhere, "true"]).returncode:
            pytest.skip("this user cannot make a mount namespace")
        return finish(
            start(*common, 0, *first, devices=2),
            start(*common, 1, *second, devices=2, prefix=elsewhere),
        )


@pytest.fixture(scope="module")
def settings(toy_corpus):
    return toy_corpus.settings | SHORT


@pytest.fixture(scope="module")
def alone(settings, tmp_path_factory):
    run = jaxgen.train(out=tmp_path_factory.mktemp("alone") / "run", settings=settings)
    batches = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["step"] // 2
    assert -(-600 // batches) % 4, "the rows of a batch are meant not to divide evenly"
    return run


@pytest.fixture(scope="module")
def decoded(alone, tmp_path_factory):
    """Flags for `generate`, and its right output. Sampling also shows that ids follow lines."""
    sources = [source for source, _ in toy_pairs(601, seed=7)]
    sources[5] = ""
    path = tmp_path_factory.mktemp("input") / "sources"
    path.write_text("".join(f"{line}\n" for line in sources), "utf-8")
    generator = jaxgen.load(alone)
    return {
        ("generate", alone, "-i", path, "--decoder", name): generator.generate(sources, decoder)
        for name, decoder in (("beam", decoding.Beam()), ("sample", decoding.Sample()))
    }


def test_four_devices_train_as_one_does_and_one_resumes_their_run(alone, settings, tmp_path):
    done = on_four_devices("train", "--out", tmp_path, *as_flags(settings))
    assert "on 4 cpu devices" in done.stderr
    assert_close_run(tmp_path, alone)
    forget_last_checkpoint(tmp_path)
    assert_close_run(jaxgen.train(out=tmp_path, settings=settings), alone)


def test_four_devices_decode_the_same_text(decoded):
    arguments, expected = next(iter(decoded.items()))
    assert on_four_devices(*arguments).stdout.splitlines() == expected


def test_two_hosts_resume_one_device_with_no_shared_disk_and_saves_by_the_clock(
    alone, settings, tmp_path
):
    run = shutil.copytree(alone, tmp_path / "first")
    forget_last_checkpoint(run)
    first, second = on_two_hosts(
        *(
            ("train", "--out", out, *as_flags(settings | {"training.checkpoint_seconds": seconds}))
            for out, seconds in ((run, 0), (tmp_path / "second", 1000))
        )
    )
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    assert "resumes after step" in first.stderr
    assert "on 4 cpu devices" in first.stderr
    assert contents(tmp_path / "second") == contents(run)
    assert_close_run(run, alone)


def test_two_hosts_resume_an_ensemble_that_only_the_second_holds(settings, tmp_path):
    held = jaxgen.train(out=tmp_path / "second", settings=settings | {"training.ensemble": 2})
    for member in held.glob("member-*"):
        forget_last_checkpoint(member)
    first, second = on_two_hosts(*(("train", "--out", out) for out in (tmp_path / "first", held)))
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    assert "member-2 resumes after step" in first.stderr
    assert contents(tmp_path / "first") == contents(held)


def test_two_hosts_decode_the_same_text(decoded):
    arguments, expected = list(decoded.items())[1]
    first, second = on_two_hosts(arguments, arguments)
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    assert first.stdout.splitlines() == expected
    assert second.stdout == ""


def test_two_hosts_decode_fewer_lines_than_there_are_hosts(alone, tmp_path):
    (tmp_path / "line").write_text("der Hund\n")
    arguments = "generate", alone, "-i", tmp_path / "line", "--decoder", "greedy"
    first, second = on_two_hosts(arguments, arguments)
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    expected = jaxgen.load(alone).generate(["der Hund"], decoding.Greedy())
    assert first.stdout.splitlines() == expected


def test_what_the_first_host_refuses_ends_both(alone, settings):
    before = contents(alone)
    arguments = "train", "--out", alone, *as_flags(settings | {"seed": 5})
    first, second = on_two_hosts(arguments, arguments)
    assert first.returncode and second.returncode
    assert "holds a run with seed=0, not 5" in first.stderr
    assert contents(alone) == before
