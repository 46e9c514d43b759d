import dataclasses
import errno
import math
import os
import shutil
import statistics

import jax
import pytest
import sacrebleu
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.ablation.folder import AblationFolder, outputs_file
from jaxgen.cli.main import app
from jaxgen.generation.decoders import make_decoder
from jaxgen.generation.generator import Generator
from jaxgen.metrics.evaluation import evaluate
from jaxgen.metrics.significance import compare
from tests.ablation.examples import (
    GRID,
    HOSTILE,
    METRICS,
    REFERENCES,
    SOURCES,
    data_of,
    read_csv,
    write_lines,
)
from tests.training.runs import contents


@pytest.fixture
def out(ablated, tmp_path):
    return shutil.copytree(ablated[1], tmp_path / "out")


@pytest.fixture
def searches(monkeypatch):
    """The decoders that reach the corpus routine."""
    seen, hypotheses = [], Generator.hypotheses

    def spy(self, sources, decoder, **options):
        seen.append(decoder)
        return hypotheses(self, sources, decoder, **options)

    monkeypatch.setattr(Generator, "hypotheses", spy)
    return seen


@pytest.fixture
def ablate(generator, out, monkeypatch):
    """In a copy of the shared folder, and without the page, whose charts take most of the time."""
    monkeypatch.setattr("jaxgen.ablation.api.write_report", lambda *_: None)
    usual = {"run": generator, "source": SOURCES, "ref": REFERENCES, "out": out, "grid": GRID}
    return lambda **changes: jaxgen.ablate(**usual | {"metrics": METRICS} | changes)


def test_sources_reach_the_tokenizer_as_they_do_in_generate(ablate, generator, monkeypatch):
    seen, encode = [], generator.source.encode
    monkeypatch.setattr(generator.source, "encode", lambda text: seen.extend(text) or encode(text))
    monkeypatch.setattr(AblationFolder, "claimed", lambda _: 1 / 0)  # No search is needed.
    with pytest.raises(ZeroDivisionError):
        ablate(source=["\u095c"], ref=["a"])  # NFC would make two characters of it.
    assert "\u095c" in seen


def test_each_row_equals_a_separate_search_measured_by_hand(ablated, generator):
    ablation, out = ablated
    assert len(set(map(tuple, ablation.outputs.values()))) == 3
    for row, alpha in zip(read_csv(out / "results.csv"), GRID["alpha"], strict=True):
        found = [each[0] for each in generator.stream(SOURCES, decoding.Beam(width=3, alpha=alpha))]
        texts = [output.text for output in found]
        assert (out / row["outputs"]).read_text("utf-8").splitlines() == texts
        real = [output for output, source in zip(found, SOURCES, strict=True) if source]
        changed = sum(map(str.__ne__, texts, ablation.outputs["beam width=3 alpha=1"]))
        expected = {
            "alpha": alpha,
            "bleu": sacrebleu.corpus_bleu(texts, [REFERENCES]).score,
            "chrf": sacrebleu.corpus_chrf(texts, [REFERENCES]).score,
            "mean_log_prob": statistics.fmean(output.log_prob for output in real),
            "model_calls": statistics.fmean(output.model_calls for output in real),
            "empty": statistics.fmean(not output.text for output in real),
            "truncated": statistics.fmean(output.status == "truncated" for output in real),
            "changed": changed / len(real),
            "shared_by": 3,
        }
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, abs=1e-4)


def test_statistics_are_those_of_evaluate_for_any_metric(ablate, searches):
    ablation = ablate(metrics=["wer", "rougeL"])
    systems = list(ablation.outputs.values())
    expected = evaluate(systems, REFERENCES, ["wer", "rougeL"])
    for row, result in zip(ablation.table.rows, expected, strict=True):
        for name, entry in result.items():
            assert row[name] == entry["score"]
            for key in ("low", "high", "p_value", "p_holm"):
                assert row[f"{name}_{key}"] == entry.get(key)
    assert ablation.table.rows[ablation.best]["wer"] == min(
        each["wer"]["score"] for each in expected
    )
    assert searches == []


@pytest.mark.contract
def test_measures_of_lists_and_lengths_are_those_of_evaluate(ablate, generator, searches, out):
    grid = {"width": 3, "n_best": [3, 1], "alpha": GRID["alpha"]}
    ablate(grid=grid)
    asked = {"metrics": "bleu", "oracle": True, "diversity": True, "length_edges": "2,4"}
    ablation = ablate(grid=grid, **asked)
    assert len(searches) == 1  # The lists were saved before anything asked for them.
    beams = [decoding.Beam(width=3, n_best=3, alpha=alpha) for alpha in GRID["alpha"][:2]]
    systems = [list(generator.stream(SOURCES, beam)) for beam in beams]
    expected = evaluate(systems, REFERENCES, sources=SOURCES, **asked)
    assert len(expected[0]) == 6
    for index, result in enumerate(expected):
        rows = [ablation.table.rows[index], *ablation.by_length.rows[index::6]]
        for name, entry in result.items():
            for row, part in zip(rows, [entry, *entry["by_length"].values()], strict=True):
                found = row[name], row[f"{name}_low"], row[f"{name}_p_value"]
                assert found == pytest.approx((part["score"], part["low"], part.get("p_value")))
    alone = ablation.summary.rows[4]
    assert (alone["self-bleu"], alone["self-bleu_p_holm"]) == (None, None)
    assert alone["oracle-bleu"] == alone["bleu"]
    assert len(read_csv(out / "by_length.csv")) == 3 * 6
    assert "self-bleu" not in ablate(diversity=True).table.rows[0]
    assert not (out / "by_length.csv").exists()


def test_length_ratio_is_against_the_mean_reference(ablate, ablated):
    outputs = ablated[0].outputs["beam width=3 alpha=1"]
    ratio = ablate(ref=[[text, f"{text} {text} {text}", ""] for text in outputs]).table.rows[0]
    assert ratio["length_ratio"] == 0.5


def test_an_extended_grid_decodes_only_what_is_new(ablate, searches, out):
    ablate(grid={"alpha": ["1.0", 0.1, 0.2, 0.3], "width": "3", "rule": "default"}, seed=3)
    assert [each.alphas.tolist() for each in searches] == [pytest.approx([0.1, 0.2, 0.3])]
    files = {f"outputs/{path.name}" for path in (out / "outputs").iterdir()}
    assert files == {row["outputs"] for row in read_csv(out / "results.csv")}


def test_an_interrupted_grid_keeps_what_was_finished(ablate, searches, monkeypatch):
    grid = {"width": 3, "min_length": None, "alpha": [0.1, 0.2, 0.3]}
    shorter = SOURCES[:20], REFERENCES[:20]
    both = {"grid": grid, "valid_source": shorter[0], "valid_ref": shorter[1]}
    spy = Generator.hypotheses

    def interrupt_second(*arguments, **options):
        if searches:
            raise KeyboardInterrupt
        return spy(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Generator, "hypotheses", interrupt_second)
        ablate(**both)
    ablate(**both)
    assert len(searches) == 2


def test_another_model_or_test_set_or_a_damaged_file_is_decoded_afresh(
    ablate, searches, generator, out
):
    before = ablate().outputs
    assert searches == []
    other = dataclasses.replace(generator, model=jax.tree.map(lambda x: -x, generator.model))
    assert ablate(run=other).outputs != before
    reverse = ablate(source=SOURCES[::-1]).outputs
    assert reverse == {label: texts[::-1] for label, texts in before.items()}
    for count, damage in enumerate([lambda x: x[:50], lambda x: x[:99] + bytes(4) + x[103:]], 3):
        for path in *(out / ".searches").rglob("*.json.gz"), *(out / "outputs").iterdir():
            path.write_bytes(damage(path.read_bytes()))
        (out / ".searches" / "outputs.txt").write_bytes(b"\xff .. outputs/..")
        assert ablate().outputs == before
        assert len(searches) == count


def test_a_moved_run_keeps_its_searches(ablate, searches, tiny_run, tmp_path):
    ablate(run=shutil.copytree(tiny_run, tmp_path / "moved"))
    assert searches == []
    with pytest.raises(InputError, match="is not a run"):
        ablate(run=tmp_path / "gone")


def test_a_full_disk_leaves_the_earlier_results(ablate, out, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(out / "outputs"), (out / "results.csv").read_bytes()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="the disk is full"):
        patch.setattr(os, "fsync", full)
        ablate(grid=GRID | {"alpha": 8})
    assert (contents(out / "outputs"), (out / "results.csv").read_bytes()) == before


def test_the_best_is_chosen_on_validation_data(ablate, ablated):
    favoured = ablated[0].outputs["beam width=3 alpha=8"]
    ablation = ablate(valid_source=SOURCES, valid_ref=favoured, baseline="alpha=-6")
    assert (ablated[0].best, ablation.best) == (0, 2)
    assert [row["note"] for row in ablation.table.rows] == ["", "baseline", "chosen"]
    assert ablation.table.rows[2]["validation_bleu"] == pytest.approx(100)
    assert ablation.table.rows[2]["bleu"] == ablated[0].table.rows[2]["bleu"]


def test_the_page_is_self_contained_and_holds_text_as_text(ablated):
    ablation, out = ablated
    page = (out / "report.html").read_text("utf-8")
    assert page.count("<script") == page.count("</script") == 2
    assert "<img" not in page and "<link" not in page
    assert page.count("<svg") == 4
    lines = data_of(out / "report.html")["lines"]
    assert [HOSTILE] in [line["references"] for line in lines]
    for line in lines:
        shown = [line["outputs"][choice]["text"] for choice in line["choices"]]
        assert shown == [texts[line["number"] - 1] for texts in ablation.outputs.values()]


def test_a_formula_as_a_name_stays_text(ablate, out):
    ablate(grid={"=1+1/../<b>": decoding.Beam(width=3), "beam": {"width": 3}})
    mine, same = read_csv(out / "results.csv")
    assert mine["decoder"] == "'=1+1/../<b>"
    assert (out / mine["outputs"]).parent == out / "outputs"
    assert float(same["bleu_p_holm"]) == 1
    labels = ["beam prefix=a b", "beam prefix=a,b", "beam prefix=A b", "beam prefix=a/b"]
    assert len({outputs_file(label).lower() for label in labels}) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ref": REFERENCES[1:]}, "has 26 lines but the list of references has 25"),
        ({"source": [" "], "ref": ["a"]}, "nothing to decode"),
        ({"ref": "test.en"}, "references as a list"),
        ({"valid_source": SOURCES}, "together"),
        ({"metrics": ["blue"]}, "Did you mean 'bleu'"),
        ({"grid": {"width": [3, 0]}}, "'beam width=0': width must be"),
        ({"grid": {"decoder": "sample", "seed": "x"}}, "seed must be"),
        ({"source": ["der " * 9000], "ref": ["a"]}, "line 1: over the limit"),
        ({"source": ["a"] * 6000, "ref": ["a"] * 6000, "grid": {"width": range(1000)}}, "limit"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(changes, message, ablate, tmp_path):
    with pytest.raises(InputError, match=message):
        ablate(out=tmp_path / "new", **changes)
    assert not (tmp_path / "new").exists()


def test_others_files_and_a_folder_in_use_are_left_alone(ablate, out, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="which no ablation wrote"):
        ablate(out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"
    with AblationFolder(out).claimed(), pytest.raises(InputError, match="Another ablation"):
        ablate()


def test_the_command_reads_files_and_prints_the_table(ablate, tiny_run, out, tmp_path, searches):
    source = tmp_path / "test.de"
    source.write_bytes("\r\n".join(SOURCES).encode("utf-16"))
    (ref := tmp_path / "test.en").write_bytes("\n".join(REFERENCES).encode("utf-16"))
    arguments = [tiny_run, "--source", source, "--ref", ref, "--out", out, "--encoding", "utf-16"]
    arguments += ["-s", "width=3", "-s", "alpha=1,-6,8", "--metric", "ser", "--lowercase"]
    done = CliRunner().invoke(app, ["ablate", *map(str, arguments)], catch_exceptions=False)
    assert done.stdout == f"{ablate(metrics=['ser'], lowercase=True)}\n"
    assert searches == []


@pytest.mark.slow
def test_saved_outputs_serve_another_process(cli, tiny_run, out, tmp_path):
    files = write_lines(tmp_path / "de", SOURCES), write_lines(tmp_path / "en", REFERENCES)
    flags = "--source", files[0], "--ref", files[1], "--out", out, "-s", "width=3", "-s", "alpha=8"
    assert "1 of 1 settings were already decoded" in cli("ablate", tiny_run, *flags).stderr


@pytest.mark.slow
def test_every_kind_of_setting_equals_generate(generator, tmp_path):
    grid = {
        "greedy": None,
        "beam": [{"width": [1, 2], "alpha": [0, 1], "phrases": "dog"}, {"width": 2, "alpha": -6}],
        "astar": {"alpha": -6, "budget": 300},
        "sample": {"temperature": 3, "seed": [1, 2]},
        "mbr": {"samples": 4},
    }
    ablation = jaxgen.ablate(generator, SOURCES, REFERENCES, out=tmp_path, grid=grid, seed=5)
    for setting, texts in zip(ablation.settings, ablation.outputs.values(), strict=True):
        given = dict(setting.given)
        seed = given.pop("seed", 5)
        decoder = make_decoder(setting.name, given, generator)
        assert texts == generator.generate(SOURCES, decoder, seed=seed), setting.label
    greedy, *constrained, beam, exact = ablation.table.rows[:7]
    assert greedy["search_errors"] >= beam["search_errors"] >= exact["search_errors"] == 0
    assert greedy["search_errors"] > 0
    assert all(row["search_errors"] is None for row in constrained)


@pytest.mark.slow
def test_bertscore_is_a_metric(ablate):
    model = {"bertscore_model": "distilbert/distilbert-base-uncased", "bertscore_layer": 5}
    right, wrong, _ = ablate(metrics=["bertscore"], **model).table.rows
    assert math.isfinite(wrong["bertscore_low"]) and right["bertscore"] > wrong["bertscore"]


@pytest.mark.parametrize(("test", "is_marked"), [("randomization", True), ("bootstrap", False)])
def test_only_a_test_that_holds_on_few_lines_gets_bold_values(
    generator, ablated, out, monkeypatch, test, is_marked
):
    def tiny_p_values(*arguments, **options):
        return [dataclasses.replace(each, p_value=1e-4) for each in compare(*arguments, **options)]

    monkeypatch.setattr("jaxgen.ablation.scores.compare", tiny_p_values)
    monkeypatch.setattr("jaxgen.ablation.report.render", lambda **x: dict.fromkeys(x, ()))
    jaxgen.ablate(generator, SOURCES, REFERENCES, out=out, grid=GRID, test=test)
    page = (out / "report.html").read_text("utf-8")
    assert (' significant"' in page, "significant (p" in page) == (is_marked, is_marked)


def test_a_url_is_no_folder(ablate):
    with pytest.raises(InputError, match="is a URL"):
        ablate(out="gs://bucket/study")


def test_a_models_own_settings_lie_under_the_grids(ablate, generator, searches):
    own = dataclasses.replace(generator, defaults={"decoder": "beam", "width": 3})
    assert list(ablate(run=own, grid={"alpha": [1, 8]}).outputs) == ["beam alpha=1", "beam alpha=8"]
    assert searches == []  # They are the saved searches of width 3.


@pytest.mark.contract
def test_several_runs_are_labelled_as_an_ensemble(tiny_run, tmp_path):
    files = write_lines(tmp_path / "de", SOURCES), write_lines(tmp_path / "en", REFERENCES)
    flags = (
        "--source",
        files[0],
        "--ref",
        files[1],
        "--out",
        tmp_path / "out",
        "--decoder",
        "greedy",
    )
    done = CliRunner().invoke(app, ["ablate", *map(str, (tiny_run, tiny_run, *flags))])
    assert "ensemble of" in done.stdout
    assert read_csv(tmp_path / "out" / "results.csv")[0]["ensemble"] == "2"
    assert "<h1>Ensemble of" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.contract
def test_an_edit_to_the_users_code_decodes_again(ablate, searches, tmp_path):
    mine = tmp_path / "mine.py"
    name = f"{mine}:length"
    grid = {"mbr": {"samples": 8, "temperature": 3, "utility": name, "utility.by": [1, -1]}}
    text = "def length(outputs, references, sources, by=1): return [by * len(x) for x in outputs]"
    mine.write_text(text)
    longest, shortest = ablate(grid=grid, metrics=name).table.rows
    assert (longest["utility.by"], shortest["utility.by"]) == (1, -1)
    assert longest["length"] > shortest["length"]
    ablate(grid=grid)
    assert len(searches) == 2
    mine.write_text(text.replace("by * len", "-by * len"))
    assert [row["length"] for row in ablate(grid=grid, metrics=name).table.rows] == [
        -shortest["length"],
        -longest["length"],
    ]
