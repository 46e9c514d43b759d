import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from jaxgen.reports.table import Column, ResultTable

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


def test_latex():
    assert TABLE.latex().splitlines()[1:-2] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"system & BLEU & gain \% \\",
        r"\midrule",
        r"a\_b & 10.0 {\scriptsize (8.0, 11.0)} &  \\",
        r"北京 & \textbf{12.0} {\scriptsize (10.0, 16.0)} & $-$1.50 \\",
    ]
    assert r"{[}\textbackslash{}input\{x\}] \\" in named(r"[\input{x}]").latex()


def test_markup_and_terminal_codes_stay_text():
    assert named("<b>|*").markdown().splitlines()[2] == r"| \<b>\|\* |"
    assert named("[red]\x1b[2J\n").text().splitlines() == ["system", r"[red]\x1b[2J\n"]


def test_intervals_are_drawn_on_one_scale():
    assert TABLE.drawn_intervals() == {(0, "bleu"): [0, 25, 38], (1, "bleu"): [25, 50, 100]}
    assert TABLE.name(1) == "system 北京, BLEU 12.0"
