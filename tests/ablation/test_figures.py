"""An ablation's figures and its LaTeX table."""

import dataclasses
import shutil

import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError
from jaxgen.ablation.charts import Charts
from jaxgen.ablation.comparison import possible_columns
from jaxgen.ablation.folder import AblationFolder
from jaxgen.cli.main import app
from jaxgen.reports.plots import styled
from tests.ablation.examples import GRID, REFERENCES, SOURCES, write_lines
from tests.reports.paper import compiled

NAMES = ["bleu-by-alpha", "chrf-by-alpha", "bleu-by-model-calls", "bleu-by-seconds"]


@pytest.fixture
def out(ablated, tmp_path, monkeypatch):
    """A copy, in which the searches are saved. No page is drawn there."""
    monkeypatch.setattr("jaxgen.ablation.api.write_report", lambda *_: None)
    return shutil.copytree(ablated[1], tmp_path / "out")


def test_each_plot_is_a_pdf_and_an_svg_with_the_baseline(ablated):
    files = {file.name: file.read_bytes() for file in (ablated[1] / "figures").iterdir()}
    assert set(files) == {f"{name}.{kind}" for name in NAMES for kind in ("pdf", "svg")}
    for name in NAMES:
        assert b">baseline: alpha=1<" in files[f"{name}.svg"]
        assert b"/MediaBox [ 0 0 218 " in files[f"{name}.pdf"]
        assert b"/FontFile2" in files[f"{name}.pdf"] and b"/Type3" not in files[f"{name}.pdf"]


def test_only_figures_of_an_earlier_grid_are_deleted(out):
    (out / "figures" / "mine.pdf").write_text("mine")
    AblationFolder(out).write_figures({"new.pdf": b"new"})
    assert {file.name for file in (out / "figures").iterdir()} == {"mine.pdf", "new.pdf"}


@pytest.mark.contract
def test_a_model_has_one_colour_and_its_seeds_give_the_bars(generator, out):
    runs = {name: [dataclasses.replace(generator) for _ in range(2)] for name in ("a", "b")}
    options = {"grid": GRID, "metrics": "chrf", "baseline": "run=b alpha=8", "length_edges": [3]}
    ablation = jaxgen.ablate(runs, SOURCES, REFERENCES, out=out, resamples=100, **options)
    made, rows = Charts(ablation), ablation.summary.rows
    *charts, lengths = styled(made.against_settings() + made.against_cost() + made.against_length())
    assert [point.x for point in charts[0].series[1].points] == [
        f"beam alpha={alpha}" for alpha in GRID["alpha"]
    ]
    colours = set()
    for chart in charts:
        assert chart.baseline == ("baseline: b alpha=8", rows[5]["chrf"])
        for series in chart.series:
            for point in series.points:
                assert point.interval == (point.y, point.y) == (rows[point.row]["chrf"],) * 2
                colours.add((rows[point.row]["run"], chart.styles[series.name].colour))
    assert len(colours) == len({colour for _, colour in colours}) == 2
    assert lengths.series[0].name == "b alpha=8" and len(lengths.series) == 6
    assert ablation._repr_html_().count("<table") == 3


def test_the_latex_table_has_the_scores_or_the_chosen_columns(generator, tiny_run, out, tmp_path):
    assert r"alpha & BLEU & p & chrF & p \\" in (out / "results.tex").read_text()
    files = write_lines(tmp_path / "de", SOURCES), write_lines(tmp_path / "en", REFERENCES)
    flags = [tiny_run, "--source", files[0], "--ref", files[1], "--out", out, "--metric", "chrf"]
    flags += ["-s", "width=3", "-s", "alpha=1,8", "--latex-columns", "chrf,model_calls"]
    CliRunner().invoke(app, ["ablate", *map(str, flags)], catch_exceptions=False)
    assert r"alpha & chrF & calls \\" in (out / "results.tex").read_text()
    with pytest.raises(InputError, match="Did you mean 'model_calls'"):
        new = tmp_path / "new"
        jaxgen.ablate(generator, SOURCES, REFERENCES, out=new, latex_columns="modelcalls")
    assert not new.exists()


def test_every_column_is_known_before_the_search(ablated):
    ablation, _ = ablated
    known = possible_columns(ablation.settings, ablation.metrics)
    assert {column.key for column in ablation.summary.columns} <= set(known)


@pytest.mark.slow
def test_the_figures_and_the_table_go_into_a_paper(ablated, tmp_path):
    ablation, out = ablated
    shutil.copytree(out, tmp_path / "out")
    body = "".join(rf"\noindent\includegraphics{{out/figures/{name}}}\par" for name in NAMES)
    body += r"\begin{table}[h]\centering\input{out/results}\end{table}"
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    text = compiled(preamble, body, tmp_path)
    assert text.count("baseline: alpha=1") == len(NAMES)
    assert all(f"{row['chrf']:.2f}" in text for row in ablation.summary.rows)
