"""Each command that reads a pair of files, run in this process on the same two."""

import csv
from pathlib import Path

from typer.testing import CliRunner

from jaxgen.cli.main import app

SOURCE = "zwei Mädchen\n\nder Hund läuft über Wiese\n  \nTür öffnet\n"
TARGET = "two girl\n\nthe dog runs über a meadow\n\ndoor opens\n"

# Under these names `export` reads them too, as Multi30k's test set.
DE, EN = Path("multi30k/test_2016_flickr.de"), Path("multi30k/test_2016_flickr.en")
OUT = Path("out")


def invoke(*arguments):
    """What the command prints. Errors are raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def generate(run, *flags):
    invoke("generate", run, "-i", DE, "-o", OUT, *flags)
    return OUT.read_bytes()


def score(run, *flags):
    invoke("score", run, "--source", DE, "--target", EN, "-o", OUT, *flags)
    return OUT.read_bytes()


def evaluate(run, *flags):
    """Less the signature's note that accents were composed."""
    return invoke("evaluate", DE, "--ref", EN, "--json", *flags).replace("|unicode:nfc", "")


def ablate(run, *flags):
    invoke("ablate", run, "--source", DE, "--ref", EN, "--out", OUT, *flags)
    with (OUT / "results.csv").open(encoding="utf-8-sig") as table:
        return [(row["chrf"], (OUT / row["outputs"]).read_bytes()) for row in csv.DictReader(table)]


def summarize(run, *flags):
    invoke("summarize", DE, "--per-line", "--method", "oracle", "--ref", DE, "-o", OUT, *flags)
    return OUT.read_bytes()


def export(run):
    invoke("export", "multi30k", "--out", OUT)
    return [(OUT / name).read_text("utf-8").split() for name in ("test.source", "test.ref")]


def train(run, *flags):
    invoke("train", "--source", DE, "--target", EN, "--out", OUT, *flags)


def sweep(run, *flags):
    """Only checks its plan and its test set."""
    plan = f"base: {run}/config.yaml\nscoring: {{test_source: {DE}, test_ref: {EN}}}\n"
    Path("sweep.yaml").write_text(plan)
    return invoke("sweep", "sweep.yaml", "--out", OUT, "--dry-run", *flags)


def inspect(run, *flags):
    invoke("inspect", run, DE.read_text("utf-8").partition("\n")[0], "-o", OUT, *flags)
    return OUT.read_bytes()
