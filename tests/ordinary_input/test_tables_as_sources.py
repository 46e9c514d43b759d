from pathlib import Path

import numpy as np
import pytest

import jaxgen
from jaxgen import InputError, decoding
from tests.ordinary_input.commands import OUT, invoke

ROWS = "en;de\r\ntwo girl;zwei Mädchen\r\ndoor opens;Tür öffnet\r\n"


@pytest.fixture
def table():
    Path("test.csv").write_text(ROWS, "utf-8-sig")
    return "test.csv"


def test_a_column_gives_what_a_file_of_its_cells_would(tiny_run, table):
    assert invoke("generate", tiny_run, "-i", table, "--source-column", "de") == (
        "two girl\ndoor opens\n"
    )
    columns = "--source-column", 2, "--target-column", "en"
    scores = invoke("score", tiny_run, "--source", table, "--target", table, *columns).split()
    expected = jaxgen.load(tiny_run).score(
        ["zwei Mädchen", "Tür öffnet"], ["two girl", "door opens"]
    )
    np.testing.assert_allclose(np.float64(scores), expected, atol=1e-5)


def test_an_ablation_groups_its_sources_as_it_does_the_references(tiny_run, table):
    with Path(table).open("a", encoding="utf-8") as file:
        file.write("2 girls;zwei Mädchen\n")
    columns = {"source_column": "de", "ref_columns": ["en"], "group_by": "de"}
    (row,) = jaxgen.ablate(tiny_run, table, table, out=OUT, **columns).table.rows
    assert row["chrf"] == 100


@pytest.mark.parametrize(
    "command",
    [
        "generate {run} -i {table}",
        "score {run} --source {table} --target {table}",
        "ablate {run} --source {table} --ref {table} --ref-column en --out out",
    ],
)
def test_whole_rows_are_never_taken_for_sources(command, tiny_run, table):
    with pytest.raises(InputError, match=r"--source-column\. It has: 1 'en', 2 'de'"):
        invoke(*(word.format(run=tiny_run, table=table) for word in command.split()))


def test_a_table_of_one_column_needs_no_column(tiny_run):
    Path("words.tsv").write_text("Hund\n\nTür\n", "utf-8")
    assert invoke("generate", tiny_run, "-i", "words.tsv", "--no-header") == "dog\n\ndoor\n"


def test_an_argument_in_the_wrong_place_is_told_where_it_goes(tiny_run, table):
    for command in ("train", table, "--out", OUT), ("export", table, "--out", OUT):
        with pytest.raises(InputError, match="--pairs"):
            invoke(*command)
    with pytest.raises(InputError, match="-i FILE"):
        invoke("generate", tiny_run, "der Hund läuft " * 100)
    for decoder in 5, decoding.Beam:
        with pytest.raises(InputError, match=r"such as decoding.Beam\(width=5\)"):
            jaxgen.load(tiny_run).generate(["Hund"], decoder)
