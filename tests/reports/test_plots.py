from xml.etree import ElementTree

import matplotlib

from jaxgen.reports.plots import Chart, Point, Series, save_charts, series_of
from jaxgen.reports.table import ResultTable


def test_rows_are_grouped_into_series():
    rows = [
        {"decoder": "greedy", "width": None, "y": 1},
        {"decoder": "beam", "width": 2, "alpha": 0, "y": 2, "y_low": 1, "y_high": 3},
        {"decoder": "beam", "width": 2, "alpha": 1, "y": 3},
        {"decoder": "beam", "width": 4, "alpha": 0, "y": 4},
    ]
    assert series_of(ResultTable([], rows, best=3), "width", "y", ["decoder", "alpha"]) == [
        Series("beam alpha=0", [Point(2, 2, (1, 3), row=1), Point(4, 4, row=3, ringed=True)]),
        Series("beam alpha=1", [Point(2, 3, row=2)]),
    ]


def test_labels_stay_text_and_no_global_setting_changes():
    before = dict(matplotlib.rcParams)
    names = ["<script>", r"$\nonsense{$", "北京\0"]
    svg = Chart("</svg>", "y", [Series("", [Point(name, 1, row=0) for name in names])]).svg()
    texts = {node.text for node in ElementTree.fromstring(svg).iter()}
    assert {"</svg>", "<script>", r"$\nonsense{$", r"北京\x00"} <= texts
    assert svg.count('href="#row-0"') == 3
    assert dict(matplotlib.rcParams) == before


def test_a_curve_is_saved_as_an_image(tmp_path):
    curve = Series("loss", [Point(step, 1 / step) for step in range(1, 200)], markers=False)
    save_charts([Chart("step", "loss", [curve], logarithmic=False)], tmp_path / "curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
