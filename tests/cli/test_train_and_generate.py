import json
import os
import resource
import signal
import subprocess
import sys
import time
import unicodedata

import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError
from jaxgen.cli.main import app
from tests.toy_corpus import as_flags
from tests.training.runs import assert_same_run

SOURCE = "zwei Mädchen\nder Hund läuft\nTür öffnet\n"
TARGET = "two girl\nthe dog runs\ndoor opens\n"


def invoke(*arguments):
    """In this process, which spares the start-up. Errors are raised, not printed."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "jaxgen", *map(str, arguments)], **options)


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "source.de").write_text(SOURCE, "utf-8")
    return path


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_killed_and_resumed_run_equals_an_unbroken_one(how, toy_corpus, tiny_run, tmp_path):
    run = tmp_path / "run"
    flags = as_flags(toy_corpus.settings)
    with start("train", "--out", run, *flags, "-s", "training.checkpoint_seconds=0") as process:
        while not (run / "checkpoints" / "latest" / "30").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
    assert process.returncode != 0
    invoke("train", "--out", run, *flags)
    assert_same_run(run, tiny_run)


@pytest.mark.parametrize(
    ("saved", "flags"),
    [
        (SOURCE.strip().replace("\n", "\r\n").encode("utf-8-sig"), []),
        (unicodedata.normalize("NFD", SOURCE).encode(), []),
        ("zwei\u2028Mädchen\nder\x85Hund\tläuft\nTür\röffnet\n".encode(), []),
        (SOURCE.encode("latin-1"), ["--encoding", "latin-1"]),
    ],
    ids=["windows", "decomposed", "separators", "latin-1"],
)
def test_files_as_people_save_them_give_the_same_output(tiny_run, source, saved, flags):
    source.write_bytes(saved)
    assert invoke("generate", tiny_run, "-i", source, *flags) == TARGET


def test_an_error_is_one_line_and_leaves_the_output_alone(cli, tiny_run, source, tmp_path):
    source.write_bytes(b"Hund\n" + SOURCE.encode("latin-1"))
    (output := tmp_path / "output").write_text("earlier")
    done = cli("generate", tiny_run, "-i", source, "-o", output)
    assert done.returncode == 1
    [message] = done.stderr.splitlines()
    assert "source.de, line 2" in message and "--encoding" in message
    assert output.read_text() == "earlier"


def test_the_output_may_be_the_input(tiny_run, source):
    invoke("generate", tiny_run, "-i", source, "-o", source)
    assert source.read_text() == TARGET


def test_a_pipe_is_answered_line_by_line_and_may_close_early(tiny_run):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start("generate", tiny_run, "--window", 1, bufsize=0, **pipes) as process:
        process.stdin.write(b"Hund\n")
        assert process.stdout.readline() == b"dog\n"
        process.stdout.close()
        process.stdin.write(b"Hund\n")
        process.stdin.close()
        assert process.stderr.read() == b""


@pytest.mark.slow
def test_a_terminal_is_told_when_all_is_compiled_and_gets_each_answer_before_the_next(tiny_run):
    keyboard, terminal = os.openpty()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with start("generate", tiny_run, stdin=terminal, **pipes) as process:
        assert any(note.startswith("Ready.") for note in process.stderr)
        for typed, answer in ("Hund", "dog"), ("", ""), ("Tür", "door"):
            os.write(keyboard, f"{typed}\n".encode())
            assert process.stdout.readline() == f"{answer}\n"
        os.write(keyboard, b"\x04")
    assert process.returncode == 0
    os.close(keyboard)
    os.close(terminal)


def test_jsonl_holds_the_n_best_and_score_agrees(tiny_run, source, tmp_path):
    printed = invoke("generate", tiny_run, "-i", source, "--format", "jsonl", "-s", "n_best=2")
    rows = [json.loads(line) for line in printed.splitlines()]
    assert [(row["line"], row["rank"]) for row in rows] == [
        (i, j) for i in (1, 2, 3) for j in (1, 2)
    ]
    best = rows[::2]
    assert [row["text"] for row in best] == TARGET.splitlines()
    assert best[0]["score"] == pytest.approx(best[0]["log_prob"] / 3)

    (target := tmp_path / "target").write_text(TARGET)
    scores = invoke("score", tiny_run, "--source", source, "--target", target).split()
    assert list(map(float, scores)) == pytest.approx([row["log_prob"] for row in best], abs=1e-4)


def test_files_of_different_lengths_are_refused_with_both_counts(tiny_run, source, tmp_path):
    (short := tmp_path / "short").write_text("dog\n")
    for command in (["score", tiny_run], ["train", "--out", tmp_path / "run"]):
        with pytest.raises(InputError, match=r"has 3 lines but .* has 1"):
            invoke(*command, "--source", source, "--target", short)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("setting", "message"), [("widht=3", "Did you mean 'width'"), ("width=0", "from 1 to")]
)
def test_a_bad_decoder_setting_is_explained(tiny_run, source, setting, message):
    with pytest.raises(InputError, match=message):
        invoke("generate", tiny_run, "-i", source, "-s", setting)


@pytest.mark.slow
def test_a_model_too_large_for_memory_is_one_line(cli, toy_corpus, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    flags = as_flags(toy_corpus.settings | {"model.hidden_size": 16384})
    done = cli("train", "--out", tmp_path / "run", *flags, preexec_fn=cap)
    assert done.stderr.splitlines()[-1].startswith("Error: Out of memory.")
    assert "Traceback" not in done.stderr


def test_a_config_error_needs_no_jax(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "jaxgen", "train", "--out", tmp_path]
    done = subprocess.run([*command, "-s", "epochs=3"], capture_output=True, text=True)
    assert "Did you mean 'training.epochs'" in done.stderr
    assert "jaxlib" not in done.stderr


def test_the_library_changes_no_global_setting(tiny_run):
    import jax

    before = dict(jax.config.values), dict(os.environ)
    jaxgen.load(tiny_run).generate(["Hund"])
    assert (dict(jax.config.values), dict(os.environ)) == before


@pytest.mark.slow
def test_the_demo(cli):
    done = cli("demo")
    assert done.returncode == 0
    [row] = [line for line in done.stdout.splitlines() if "beam, width 5" in line]
    assert float(row.split("│")[2].strip(" %")) < 50
