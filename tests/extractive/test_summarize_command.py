import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from jaxgen.cli.command import Command
from jaxgen.cli.summarize import summarize
from jaxgen.errors import InputError
from jaxgen.extractive import ReadSettings, files, read_cases

STORY = (
    "It was quiet. The glacier feeds the river.\nA glacier once\ncut the river.\n\nGoats grazed."
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in this process, in a folder that holds `story.txt`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "story.txt").write_text(STORY)
    app = typer.Typer()
    app.command(cls=Command)(summarize)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False).stdout


@pytest.fixture
def corpus(tmp_path):
    def write(*rows, name="corpus.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


def test_the_real_command_reads_stdin_and_does_not_import_jax():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "jaxgen",
        "summarize",
        "--method",
        "last",
        "-n",
        "1",
    ]
    done = subprocess.run(command, input="Раз. Два.".encode("utf-8-sig"), capture_output=True)
    assert done.stdout.decode() == "Два.\n"
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "sentencex" in modules
    assert "jax" not in modules


def test_a_document_gives_a_sentence_a_line(run):
    assert run("story.txt -n 2") == "The glacier feeds the river.\nA glacier once cut the river.\n"


def test_the_output_may_be_the_input(run, tmp_path):
    run("story.txt --method last -n 1 -o story.txt")
    assert (tmp_path / "story.txt").read_text() == "Goats grazed.\n"


def test_explain_shows_every_sentence(run, tmp_path):
    (tmp_path / "more.txt").write_text("[red]Ice <b>melts.")
    lines = run("story.txt more.txt -n 1 --explain").splitlines()
    assert lines[0].startswith("Document 1: 5 sentences, language en")
    assert lines[3].split(maxsplit=2) == ["*", "1.000", "The glacier feeds the river."]
    assert lines[4].strip() == "(2 significant in a span of 4: glacier, river)"
    assert lines[9].endswith("[red]Ice <b>melts.")


def test_a_corpus_gives_a_line_for_each_document(run, corpus, tmp_path):
    corpus({"text": STORY}, {"text": ""}, {"text": "A: Hi. Yes.\nB: No.\nA: So?"})
    expected = "It was quiet. The glacier feeds the river.\n\nA: Hi. Yes. B: No.\n"
    assert run("corpus.jsonl --method lead -n 2") == expected
    (tmp_path / "corpus.csv").write_text(
        f'id;Story\n1;"{STORY}"\n2;\n3;"A: Hi. Yes.\nB: No.\nA: So?"'
    )
    assert run("corpus.csv --text-field story --method lead -n 2") == expected
    rows = map(json.loads, run("corpus.jsonl --method last -n 1 --format jsonl").splitlines())
    assert [(row["text"], row["indices"]) for row in rows] == [
        ("Goats grazed.", [3]),
        ("", []),
        ("A: So?", [2]),
    ]


def test_a_csv_of_one_column(run, tmp_path):
    (tmp_path / "corpus.csv").write_text('text\nIt rained; we left.\n"Yes, it did."\n')
    assert run("corpus.csv") == "It rained; we left.\nYes, it did.\n"


def test_a_document_a_line(run):
    assert run("story.txt --per-line --method last -n 1").split("\n")[3:] == [
        "",
        "Goats grazed.",
        "",
    ]


def test_the_oracle_finds_its_references(run, corpus, tmp_path):
    corpus({"text": STORY, "summary1": "", "summary2": "Goats graze."})
    (tmp_path / "ref").write_text("It is quiet.\n")
    assert run("corpus.jsonl --method oracle") == "Goats grazed.\n"
    assert run("corpus.jsonl --method oracle --ref ref") == "It was quiet.\n"
    assert run("story.txt --method oracle --ref ref") == "It was quiet.\n"
    with pytest.raises(InputError, match=r"has 1 lines but story\.txt has 5"):
        run("corpus.jsonl --method oracle --ref story.txt")


@pytest.mark.parametrize(
    "answer",
    [
        {"abstract": "Goats graze."},
        {"labels": [3]},
        {"labels": "0 0 0 1"},
        {"labels": [0.0, "0", 0, 1.0]},
    ],
)
def test_kupiec_is_trained_saved_and_reused(run, corpus, answer):
    corpus(*[{"text": STORY} | answer] * 3)
    assert run("--method kupiec --train corpus.jsonl --model model.json") == ""
    assert run("story.txt --method kupiec --model model.json --threshold") == "Goats grazed.\n"


def test_documents_that_are_already_split(corpus):
    path = corpus(
        {"text": ["One. Two.", " ", "Three."], "labels": [False, False, True]},
        {"text": [["One."], ["Two."]], "labels": [1]},
        {"text": [{"title": "A", "sentences": ["One.", "Two."]}], "labels": []},
    )
    assert [(case.document.paragraphs, case.labels) for case in read_cases([path])] == [
        ((("One. Two.", "Three."),), [False, True]),
        ((("One.",), ("Two.",)), [False, True]),
        ((("One.", "Two."),), [False, False]),
    ]


@pytest.mark.parametrize(
    ("row", "line", "message"),
    [
        ({"id": 1, "story": "A."}, "corpus.jsonl", "--text-field. It has: 1 'id', 2 'story'"),
        ({"text": "A."}, "corpus.jsonl story.txt", "two commands"),
        ({"text": "A."}, "corpus.jsonl --method oracle", "no reference summary"),
        ({"text": "A."}, "--method kupiec --train corpus.jsonl", "no labels or abstracts"),
        ({"text": "A."}, "--train corpus.jsonl", "--method kupiec"),
        (
            {"text": "A."},
            "--method kupiec --train corpus.jsonl --model corpus.jsonl",
            "another name",
        ),
        (
            {"text": STORY, "labels": [0, 1, 0]},
            "--method kupiec --train corpus.jsonl",
            "line 1: 3 labels",
        ),
        ({"text": STORY, "labels": ["n/a"]}, "--method kupiec --train corpus.jsonl", "label 'n/a'"),
        ({"text": STORY, "labels": [4]}, "--method kupiec --train corpus.jsonl", "4 sentences"),
    ],
)
def test_errors_leave_the_output_alone(run, corpus, tmp_path, row, line, message):
    corpus(row)
    with pytest.raises(InputError, match=message):
        run(f"{line} -o story.txt")
    assert (tmp_path / "story.txt").read_text() == STORY


def test_a_document_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_CHARACTERS", 100)
    (tmp_path / "long.txt").write_text("A line.\n" * 20)
    with pytest.raises(InputError, match=r"limit of 100 .*per.line"):
        list(read_cases([tmp_path / "long.txt"]))
    assert len(list(read_cases([tmp_path / "long.txt"], ReadSettings(per_line=True)))) == 20
