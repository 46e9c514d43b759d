import itertools
from xml.etree import ElementTree

import matplotlib
import pytest

from jaxgen.reports.drawing import drawn
from jaxgen.reports.figures import render
from jaxgen.reports.plots import Chart, Point, Series, save_charts, series_of, styled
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


def test_a_row_that_sets_no_key_still_has_a_name():
    rows = [{"x": 1, "y": 1, "top_p": None}, {"x": 1, "y": 2, "top_p": 0.9}]
    names = [each.name for each in series_of(ResultTable([], rows), "x", "y", ["top_p"])]
    assert names == ["top_p=default", "top_p=0.9"]


def test_deviations_are_not_mixed_with_intervals():
    rows = [{"x": 1, "y": 5, "y_low": 0, "y_high": 9, "y_std": std} for std in (None, 1)]
    (series,) = series_of(ResultTable([], rows), "x", "y")
    assert [point.interval for point in series.points] == [None, (4, 6)]


def test_a_name_has_one_style_and_no_chart_has_a_colour_twice():
    groups = ["abcdef", "ghijkl", "lkab"]
    charts = styled(Chart("x", "y", [Series(name, []) for name in names]) for names in groups)
    assert charts[0].styles == charts[1].styles == charts[2].styles
    for names in groups:
        assert len({charts[0].styles[name].colour for name in names}) == len(names)


def test_labels_stay_text_and_no_global_setting_changes():
    before = dict(matplotlib.rcParams)
    names = ["<script>", r"$\nonsense{$", "北京\0"]
    chart = Chart("</svg>", "../y", [Series("_<a b>", [Point(name, 1, row=0) for name in names])])
    (figure,) = render(all=[chart])["all"]
    assert list(figure.files) == ["y-by-svg.pdf", "y-by-svg.svg"]
    for svg in figure.element, figure.files["y-by-svg.svg"]:
        texts = {node.text for node in ElementTree.fromstring(svg).iter()}
        assert {"</svg>", "<script>", r"$\nonsense{$", r"北京\x00", "_<a b>"} <= texts
    assert figure.element.count('href="#row-0"') == 3
    assert b"#row" not in figure.files["y-by-svg.svg"]
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("xs", [(1, 10, 10_000), ("greedy", "beam width=5"), ("W" * 90, "a", "b")])
def test_nothing_is_cut_off_or_overlaps_the_legend(xs):
    names = ["lstm", "a long name, " * 9, "W" * 60]
    series = [Series(name, [Point(x, 1234.5 + i) for x in xs]) for i, name in enumerate(names)]
    chart = Chart("x " * 60, "y " * 60, series, "A title", "A note", baseline=("baseline", 1234))
    with drawn(styled([chart])) as figure:
        figure.set_dpi(600)  # Letters are wider than their due on a coarse grid.
        figure.draw_without_rendering()
        boxes = [figure.axes[0].get_tightbbox(), *(x.get_window_extent() for x in figure.legends)]
    assert figure.get_figwidth() * 2.54 == pytest.approx(7.7, abs=0.02)
    assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
    assert all(upper.y0 >= lower.y1 for upper, lower in itertools.pairwise(boxes))


def test_a_curve_is_saved_as_an_image(tmp_path):
    curve = Series("loss", [Point(step, 1 / step) for step in range(1, 200)], markers=False)
    save_charts([Chart("step", "loss", [curve], logarithmic=False)], tmp_path / "curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
