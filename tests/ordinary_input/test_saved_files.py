"""Files as people save them give every command the clean result, or an error with the cause."""

import gzip
import io
import itertools
import json
import re
import shutil
import unicodedata
import zipfile
from pathlib import Path

import pytest

import jaxgen
from jaxgen import InputError
from tests.ordinary_input.commands import (
    DE,
    EN,
    OUT,
    SOURCE,
    TARGET,
    ablate,
    evaluate,
    export,
    generate,
    invoke,
    score,
    summarize,
    sweep,
    train,
)
from tests.toy_corpus import as_flags


def untidy(text, separators="\u2028\x85\t\r"):
    """Odd separators, decomposed accents, CRLF, no final newline, a BOM, and gzip around it."""
    separators = itertools.cycle(separators)
    text = unicodedata.normalize("NFD", re.sub(r"\b \b", lambda _: next(separators), text))
    return gzip.compress(text.removesuffix("\n").replace("\n", "\r\n").encode("utf-8-sig"))


def workbook(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("xl/sharedStrings.xml", text)
    return data.getvalue()


def save(form):
    for path, text in (DE, SOURCE), (EN, TARGET):
        path.write_bytes(form(text))


@pytest.mark.parametrize("command", [generate, score, evaluate, ablate, summarize, export])
def test_an_untidy_file_or_a_named_encoding_gives_the_clean_result(command, tiny_run):
    clean = command(tiny_run)
    save(untidy)
    assert command(tiny_run) == clean
    for encoding in [] if command in (export, ablate) else ["latin-1", "utf-16"]:
        save(lambda text, encoding=encoding: text.encode(encoding))
        assert command(tiny_run, "--encoding", encoding) == clean


@pytest.mark.parametrize("command", [generate, score, summarize, ablate])
def test_blank_lines_keep_their_places(command, tiny_run):
    result = command(tiny_run)
    lines = (result[0][1] if command is ablate else result).decode().split("\n")[:-1]
    assert list(map(bool, lines)) == [True, command is score] * 2 + [True]


def test_train_takes_an_untidy_copy_or_a_table_for_the_same_data(toy_corpus, tiny_run):
    """A run refuses other data, so these can only finish if they read the same pairs."""
    shutil.copytree(tiny_run, OUT)
    settings = toy_corpus.settings
    sides = [settings.pop(f"data.{side}") for side in ("source", "target")]
    de, en = (Path(side).read_text("utf-8") for side in sides)
    DE.write_bytes(untidy(f"\n{de}", " "))
    EN.write_bytes(untidy(f"lost\n{en}", " "))
    train(tiny_run, *as_flags(settings))

    rows = [f'"{a}";"{b}";;' for a, b in zip(de.splitlines(), en.splitlines(), strict=True)]
    Path("pairs.csv").write_bytes("\r\n".join(["sep=;", *rows, ";;;"]).encode("utf-8-sig"))
    jaxgen.train(out=OUT, settings=settings | {"data.pairs": Path("pairs.csv")})

    DE.write_bytes(untidy(f"\nTür {de}"))
    with pytest.raises(InputError, match="other training data"):
        train(tiny_run, *as_flags(settings))


REFUSED = {
    "latin-1": (lambda text: text.encode("latin-1"), r"line 1: not UTF-8.*[-.]encoding"),
    "unicode-text": (lambda text: text.encode("utf-16"), r'line 1: .*"Unicode text" utf-16'),
    "utf-16-le": (lambda text: text.encode("ascii", "ignore").decode().encode("utf-16-le"), "NUL"),
    "cr-only": (lambda text: text.replace("\n", "\r").encode(), "with CR alone"),
    "xlsx": (workbook, r"\.xlsx"),
    "cut-gzip": (lambda text: gzip.compress(text.encode())[:-12], "cut short"),
}
READ_BOTH = [score, evaluate, ablate, train, sweep, export]


def assert_refused(command, run, message):
    """In a line or two, and with nothing written."""
    if keeps_a_file := command in (generate, score, summarize):
        OUT.write_text("earlier")
    with pytest.raises(InputError, match=message) as refusal:
        command(run)
    assert len(str(refusal.value).splitlines()) <= 2
    assert OUT.read_text() == "earlier" if keeps_a_file else not list(OUT.glob("*"))


@pytest.mark.parametrize("command", [generate, summarize, *READ_BOTH])
def test_what_cannot_be_read_is_refused_with_the_file_and_the_cause(command, tiny_run):
    for form, cause in REFUSED.values():
        DE.write_bytes(form(SOURCE))
        assert_refused(command, tiny_run, f"{DE.name}.*{cause}")


@pytest.mark.parametrize("command", READ_BOTH)
def test_files_of_different_lengths_give_both_counts(command, tiny_run):
    EN.write_text("one\ntwo\n")
    assert_refused(command, tiny_run, r"\.de has 5 lines but .*\.en has 2")


@pytest.mark.parametrize("command", [train, sweep, ablate])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"beam:\n\twidth: 3\n", "line 2: not valid YAML: a tab"),
        ("width: 3".encode("utf-16"), "Save it as UTF-8"),
        ("width: 3".encode("utf-16-le"), "Save it as UTF-8"),
        ("\ufeffwidht: 3\r\nepochz: 3\r\n".encode(), "Unknown .*'widht'"),
        (b"Hund\tdog\n" * 100_000, "over the limit"),
    ],
    ids=["tab", "utf-16", "utf-16-le", "misspelt", "corpus"],
)
def test_a_bad_yaml_file_is_refused_with_the_cause(command, data, message, tiny_run):
    Path("bad.yaml").write_bytes(data)
    with pytest.raises(InputError, match=message):
        if command is ablate:
            ablate(tiny_run, "--grid", "bad.yaml")
        else:
            invoke(command.__name__, "bad.yaml", "--out", OUT)


@pytest.mark.slow
def test_a_sweep_scores_an_untidy_test_set_as_evaluate_scores_the_clean_one(toy_corpus, tiny_run):
    settings = toy_corpus.settings | {"training.epochs": 3}
    save(untidy)
    Path("more.en").write_text("\n\nthe dog runs over meadow\n\n\n")
    scoring = {"test_source": DE, "test_ref": [EN, "more.en"], "metrics": "chrf"}
    result = jaxgen.sweep({"settings": settings, "scoring": scoring}, out=OUT)
    save(str.encode)
    (outputs,) = OUT.rglob("test.txt")
    printed = invoke("evaluate", outputs, "--ref", EN, "--ref", "more.en", "--json")
    expected = json.loads(printed)[0]["chrf"]["score"]
    assert result.trials.rows[0]["test_chrf"] == pytest.approx(expected)
