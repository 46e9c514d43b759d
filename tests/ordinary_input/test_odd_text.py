"""Text and settings at the edge of what a model takes, through each command that meets them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxgen import InputError
from jaxgen.data.vocabulary import SentencePieceTokenizer
from tests.ordinary_input.commands import (
    DE,
    EN,
    OUT,
    ablate,
    evaluate,
    generate,
    inspect,
    invoke,
    score,
    summarize,
    sweep,
)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def with_first_line(path, line):
    path.write_text(f"{line}\n" + path.read_text("utf-8").partition("\n")[2], "utf-8")


@pytest.mark.parametrize("command", [generate, score, slow(ablate), slow(inspect)])
def test_unseen_characters_are_counted(command, tiny_run, caplog):
    with_first_line(DE, "犬 [red]Hund")
    command(tiny_run)
    assert any("1 of" in note and "never seen in training" in note for note in caplog.messages)


@pytest.mark.parametrize("command", [generate, score, ablate, inspect])
def test_a_line_past_the_limit_is_refused_by_its_number(command, tiny_run):
    with_first_line(DE, "Tür " * 9000)
    with pytest.raises(InputError, match=r"line 1: over the limit|a page can draw"):
        command(tiny_run)
    assert not OUT.exists()


@pytest.mark.slow
@pytest.mark.parametrize("command", [score, ablate, summarize])
def test_a_very_long_line_changes_no_other(command, tiny_run):
    def others():
        result = command(tiny_run, *(["-s", "max_length=8"] if command is ablate else []))
        lines = (result[0][1] if command is ablate else result).split(b"\n")[1:-1]
        return pytest.approx(list(map(float, lines)), abs=1e-4) if command is score else lines

    before = others()
    with_first_line(DE, "Tür " * 5000)
    after = others()
    assert getattr(after, "expected", after) == before


@pytest.mark.parametrize("command", [generate, slow(ablate)])
def test_an_output_with_a_line_break_is_one_line(command, tiny_run, monkeypatch):
    monkeypatch.setattr(SentencePieceTokenizer, "decode", lambda _, rows: ["a\r\nb\nc"] * len(rows))
    result = command(tiny_run)
    assert (result[0][1] if command is ablate else result).count(b"\n") == 5


@pytest.mark.slow
@pytest.mark.parametrize("command", [generate, ablate, inspect])
def test_truncated_outputs_are_reported(command, tiny_run, caplog):
    command(tiny_run, "-s", "max_length=1")
    assert "truncated" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("command", [generate, ablate, inspect])
@pytest.mark.parametrize("setting", ["regex=犬", "width=40"])
def test_no_allowed_output_and_a_width_above_the_vocabulary_give_no_nan(command, setting, tiny_run):
    flags = ["--format", "jsonl"] if command is generate else []
    result = command(tiny_run, "-s", setting, *flags)
    if command is ablate:
        assert result[0][1].startswith(b"\n" if "regex" in setting else b"two girl\n")
        assert "nan" not in (OUT / "results.csv").read_text("utf-8-sig").lower()
    else:
        assert b":NaN" not in result.replace(b": ", b":")


@pytest.mark.parametrize("command", [generate, ablate, inspect, sweep])
@pytest.mark.parametrize(
    ("setting", "message"), [("widht=3", "Did you mean 'width'"), ("width=0", "from 1 to")]
)
def test_a_bad_decoder_setting_is_explained(command, setting, message, tiny_run):
    with pytest.raises(InputError, match=message):
        command(tiny_run, "-s", f"decoding.{setting}" if command is sweep else setting)
    assert not OUT.exists()


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["the dog runs over meadow", "狗跑过草地。"])
def test_ablate_scores_missing_and_chinese_references_as_evaluate_does(reference, tiny_run):
    EN.write_text(f"{reference}\n\n{reference}\n\n{reference}\n", "utf-8")
    Path("more.en").write_text("two girl\n\n\n\n\n")
    ((chrf, outputs),) = ablate(tiny_run, "--ref", "more.en")
    DE.write_bytes(outputs)
    (expected,) = json.loads(evaluate(tiny_run, "--ref", "more.en"))
    assert float(chrf) == pytest.approx(expected["chrf"]["score"], abs=0.01)
    assert ("tok:zh" in expected["bleu"]["signature"]) != reference.isascii()
    assert expected["bleu"]["signature"] in (OUT / "report.html").read_text("utf-8")


def test_score_may_write_over_its_input(tiny_run):
    expected = score(tiny_run)
    invoke("score", tiny_run, "--source", DE, "--target", EN, "-o", DE)
    assert DE.read_bytes() == expected


def test_markup_and_formulas_pass_through_as_text():
    line = "=1+1 <script>alert(1)</script> [red]für"
    with_first_line(DE, line)
    assert summarize(None).decode().startswith(f"{line}\n")
    Path("[red]=1+1").write_bytes(DE.read_bytes())
    assert "  [red]=1+1\n" in invoke("evaluate", "[red]=1+1", "--ref", EN)
    invoke("export", "multi30k", "--out", "exported")
    assert Path("exported/test.source").read_text("utf-8").startswith(f"{line}\n")


@pytest.mark.parametrize(
    "line",
    [
        f"summarize {DE}",
        slow(f"evaluate {DE} --ref {EN}"),
        slow("export multi30k --out out"),
        slow(f"score RUN --source {DE} --target {EN}"),
        slow(f"ablate RUN --source {DE} --ref {EN} --out out"),
        slow("inspect RUN Hund -o -"),
        slow("sweep sweep.yaml --out out --dry-run"),
    ],
    ids=lambda line: line.split()[0],
)
def test_a_closed_pipe_gives_a_quiet_exit(line, tiny_run):
    Path("sweep.yaml").write_text(f"base: {tiny_run}/config.yaml")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "jaxgen", *line.replace("RUN", str(tiny_run)).split()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert "Error" not in done.stderr and "pipe" not in done.stderr
