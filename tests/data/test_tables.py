"""Tables to decode or score: every row keeps its place, and no header is guessed."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxgen.data.tables import Table
from jaxgen.errors import InputError
from jaxgen.metrics.files import read_references, read_sources
from tests.metrics.outputs import read_outputs


@pytest.fixture
def column(file):
    def read(name, text, column=None, **options):
        return read_sources(file(text.encode(), name), column=column, **options)

    return read


@pytest.mark.parametrize(
    ("name", "text", "chosen"),
    [
        ("a.csv", 'de\nHund\n""\nKatze\n', "de"),
        ("a.csv", "de\nHund\n\nKatze\n", None),
        ("a.tsv", "de\ten\nHund\tdog\n\t\nKatze\tcat\n", "1"),
        ("a.tsv", "\nde\ten\nHund\tdog\n\nKatze\tcat\n\n\n", "de"),
        ("a.csv", "```csv\nde,en\nHund,dog\n,\nKatze,cat\n```\n", "de"),
        ("a.csv", "sep=;\nTitle;\n;\nde;en\nHund;dog\n;\nKatze;cat\n", "de"),
        ("a.jsonl", '{"de": "Hund"}\n\n{"de": null}\n{"de": "Katze"}\n', "de"),
    ],
)
def test_an_empty_cell_or_a_blank_row_keeps_its_place(column, name, text, chosen):
    assert column(name, text, chosen) == ["Hund", "", "Katze"]


cells = st.sampled_from(["", "", "a", 'b, "c"', "d\ne"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.tuples(cells, cells), min_size=1), st.integers(1, 2), st.booleans())
def test_a_csv_gives_back_every_row_that_was_written(column, rows, width, header):
    rows = [row[:width] for row in [*rows[:1], ("x", "y"), *rows[1:]]]
    csv.writer(out := io.StringIO()).writerows([("left", "right")[:width]] * header + rows)
    assert column("a.csv", out.getvalue(), "1", header=header) == [row[0] for row in rows]


def test_a_csv_of_one_column_loses_its_header_and_its_quotes(file):
    path = file(b'text\n"Ja, gut."\nNein.\n', "a.csv")
    assert read_sources(path) == read_outputs(path) == ["Ja, gut.", "Nein."]
    assert read_references(path) == [["Ja, gut."], ["Nein."]]


@pytest.mark.parametrize(
    "rows",
    [
        [("id", "de", "en"), ("1", 'Er sagt "Ja".', "x"), ("2", "Eins.\nZwei.", "One.\nTwo.")],
        [("de", "en"), ("Eins.", "One.\n\nTwo.")],
        [("Eins.\nZwei.", "One."), ("Drei.", "Three.")],
        [("de",), ("Eins.\nZwei.",)],
    ],
)
def test_a_tsv_whose_quoted_cells_span_lines_is_refused_and_the_remedy_works(column, rows):
    csv.writer(out := io.StringIO(), dialect="excel-tab").writerows(rows)
    last = str(len(rows[0]))
    with pytest.raises(InputError, match=r"line \d: a quoted cell spans lines.*\.csv"):
        column("a.tsv", out.getvalue(), last, header=False)
    assert column("a.csv", out.getvalue(), last, header=False) == [row[-1] for row in rows]


def test_a_quotation_that_runs_over_two_rows_of_a_tsv_is_text(column):
    assert column("a.tsv", '"Geh.\t"Go.\nJetzt."\tNow."\n', "2", header=False) == ['"Go.', 'Now."']


@pytest.mark.parametrize(
    "first",
    [
        "prediction\tgold",
        "Article 1\tArticle 2",
        "Hund\tdog",
        "No.\tSystem A",
        "\tthe text",
        "Is it right?\tÜbersetzung",
        "source\tQuelle",
        "0\t1",
    ],
)
def test_a_first_row_that_may_be_either_is_asked_about(file, first):
    path = file(f"{first}\nthe dog runs\tthe text is long\n".encode(), "a.tsv")
    with pytest.raises(InputError, match="may be a header or data"):
        read_outputs(path, column="1")
    with pytest.raises(InputError, match="may be a header or data"):
        read_references(path, columns="2")
    assert read_outputs(path, column="1", header=True) == ["the dog runs"]
    assert len(read_references(path, columns="2", header=False)) == 2


@pytest.mark.parametrize(
    ("text", "has_header"),
    [
        ("id\tSource_text\tref2\n1\ta\tb\n", True),
        ("1\tWer?\tWho?\n2\tIch.\tMe.\n", False),
        ("ein Hund läuft am Morgen über die Wiese\ta dog\nja\tyes\n", False),
        ("good\tpositive\nbad\tnegative\nfine\tpositive\n", False),
        ("cat\tk a t\nact\ta k t\n", False),
        ("Hund\tHunde\tN;NOM;PL\nTür\tTüren\tN;ACC;PL\n", False),
    ],
)
def test_a_first_row_that_shows_what_it_is(file, text, has_header):
    assert Table(file(text.encode(), "a.tsv")).has_header is has_header


@pytest.mark.slow
def test_public_tables_without_a_header_need_no_option(public_data):
    folders = [public_data / name for name in ("g2p", "inflection", "tatoeba")]
    paths = [path for folder in folders for path in folder.rglob("*.tsv*")]
    assert paths
    assert [path.name for path in paths if Table(path).has_header is not False] == []


def test_a_csv_keeps_indents_unless_every_separator_has_a_space_after_it(column):
    assert column("a.csv", "de,en\n  a,  b\n", "en") == ["  b"]
    assert column("a.csv", 'de, en\na, "b, c"\n', "en") == ["b, c"]
