import csv
import io
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen import InputError
from jaxgen.reports.table import Column, ResultTable
from tests.reports.paper import compiled

COLUMNS = [Column("name", "system"), Column("bleu", "BLEU", ".1f"), Column("gain", "gain %", ".2f")]
ROWS = [
    {"name": "a_b", "bleu": 9.96, "bleu_low": 8.0, "bleu_high": 11.0, "gain": None},
    {"name": "北京", "bleu": 12.0, "bleu_low": 10.0, "bleu_high": 16.0, "gain": -1.5, "more": 1},
]
TABLE = ResultTable(COLUMNS, ROWS, best=1)


def named(*names):
    return ResultTable(COLUMNS[:1], [{"name": name} for name in names])


def test_text_is_aligned_and_wraps_into_blocks():
    assert TABLE.text().splitlines() == [
        "system               BLEU  gain %",
        "a_b      10.0 (8.0, 11.0)",
        "北京    12.0 (10.0, 16.0)   -1.50",
    ]
    assert TABLE.text(30).split("\n\n")[1].splitlines() == [
        "system  gain %",
        "a_b",
        "北京     -1.50",
    ]


def test_csv_holds_every_key_and_negative_numbers_stay_numbers():
    assert TABLE.csv().splitlines() == [
        "name,bleu,bleu_low,bleu_high,gain,more",
        "a_b,9.96,8.0,11.0,,",
        "北京,12.0,10.0,16.0,-1.5,1",
    ]


@given(st.text(st.sampled_from('=+-@\t\r\n ",a1'), min_size=1))
def test_no_csv_cell_is_a_formula_and_no_text_is_lost(text):
    _, (cell,) = csv.reader(io.StringIO(named(text).csv(), newline=""))
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert cell.removeprefix("'") == text


def body(latex):
    return [line for line in latex.splitlines() if line.endswith(r"\\")]


def test_latex():
    assert r"\begin{tabular}{lrr}" in TABLE.latex()
    assert body(TABLE.latex()) == [
        r"system & BLEU & gain \% \\",
        r"a\_b & 10.0 {\scriptsize (8.0, 11.0)} & -- \\",
        r"北京 & \textbf{12.0} {\scriptsize (10.0, 16.0)} & $-$1.50 \\",
    ]
    assert r"{[}\textbackslash{}input\{x\}] \\" in named(r"[\input{x}]").latex()


def test_latex_takes_a_choice_of_columns():
    assert body(TABLE.latex(["gain"]))[0] == r"system & gain \% \\"
    assert body(TABLE.latex("gain, name"))[0] == r"gain \% & system \\"
    with pytest.raises(InputError, match="Did you mean 'bleu'"):
        TABLE.latex(["blue"])


def test_latex_leaves_out_details_and_names_a_decoder_in_one_cell():
    columns = [Column("decoder", "decoder"), Column("width", "width"), Column("note", "")]
    columns += [Column("calls", "calls", "d", detail=True), COLUMNS[1]]
    rows = [
        {"decoder": "greedy", "note": "baseline", "calls": 1, "bleu": 1},
        {"decoder": "beam", "width": 5, "calls": 5, "bleu": 2},
    ]
    expected = [r"decoder & BLEU \\", r"greedy & 1.0 \\", r"beam width=5 & 2.0 \\"]
    assert body(ResultTable(columns, rows).latex()) == expected


def test_no_p_value_is_shown_as_zero():
    p, plain = Column("x", "p", ".3f", significant_below=0.05), Column("x", "x", ".3f")
    assert [each.value({"x": 0.0001}) for each in (p, plain)] == ["<0.001", "0.000"]


def test_a_deviation_takes_the_place_of_the_interval():
    table = ResultTable(COLUMNS[:2], [ROWS[0] | {"bleu_std": 0.31}])
    for form in table.text(), table.markdown(), table._repr_html_():
        assert "10.0 ± 0.3" in form and "8.0" not in form
    assert r"10.0 {\scriptsize $\pm$\,0.3}" in table.latex()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "packages"), [("", "booktabs"), ("twocolumn", "booktabs,graphicx")]
)
def test_a_wide_and_long_table_compiles_and_fits(options, packages, tmp_path):
    keys = [f"m{index}" for index in range(20)]
    figures = {f"{key}{end}": -12.34 for key in keys for end in ("", "_low", "_high")}
    rows = [
        {"name": rf"[{n}] é#$%&_{{}}~^<>|*\x", "m0_std": 1 if n % 2 else None} for n in range(90)
    ]
    columns = [COLUMNS[0], *(Column(key, key, ".2f") for key in keys)]
    table = ResultTable(columns, [figures | row for row in rows], best=0)
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{{packages}}}"
    text = compiled(preamble, table.latex(), tmp_path)
    assert all(f"[{n}]" in text for n in range(90)) and "m0" in text


def test_a_notebook_gets_html_in_which_text_stays_text():
    cells = ElementTree.fromstring(named("<b>&", "x")._repr_html_()).iter("td")
    assert [cell.text for cell in cells] == ["<b>&", "x"]


def test_a_data_frame_has_every_key_and_pandas_is_optional(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="pip install pandas"):
        patch.setitem(sys.modules, "pandas", None)
        TABLE.to_pandas()
    pytest.importorskip("pandas")
    frame = TABLE.to_pandas()
    assert list(frame) == TABLE.csv().splitlines()[0].split(",")
    assert frame["bleu"].tolist() == [9.96, 12.0]


def test_markup_and_terminal_codes_stay_text():
    assert named("<b>|*").markdown().splitlines()[2] == r"| \<b>\|\* |"
    assert named("[red]\x1b[2J\n").text().splitlines() == ["system", r"[red]\x1b[2J\n"]


def test_intervals_are_drawn_on_one_scale():
    assert TABLE.drawn_intervals() == {(0, "bleu"): [0, 25, 38], (1, "bleu"): [25, 50, 100]}
    assert TABLE.name(1) == "system 北京"
