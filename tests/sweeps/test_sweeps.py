"""Whole sweeps, with their jobs run in this process."""

import json
import shutil
import statistics

import filelock
import pytest
import yaml
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding, metrics
from jaxgen.cli.main import app
from jaxgen.sweeps.api import _scoring_digest
from jaxgen.sweeps.local import Local
from jaxgen.sweeps.plan import Plan
from tests.ablation.examples import read_csv
from tests.toy_corpus import toy_pairs
from tests.training.runs import contents
from tests.training.spread import SHORT, forget_last_checkpoint

DIVERGES = 1e30


@pytest.fixture(scope="module")
def jobs():
    """The size of each job that has run."""
    sizes = []

    def run_here(_, works):
        for work in works:
            sizes.append(len(work.trials))
            work.run()
            yield work, "the log"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Local, "run", run_here)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield sizes


@pytest.fixture(scope="module")
def plan(toy_corpus, tmp_path_factory):
    home = tmp_path_factory.mktemp("plan")
    for name, lines in zip(("de", "en"), zip(*toy_pairs(40, 3), strict=True), strict=True):
        (home / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    values = {
        "settings": toy_corpus.settings | SHORT,
        "grid": {"training.learning_rate": [0.01, DIVERGES]},
        "seeds": [1, 2, 3],
        "pack": 3,
        "decoding": {"decoder": "greedy"},
        "scoring": {"test_source": "de", "test_ref": "en"},
    }
    (home / "<script>.yaml").write_text(yaml.safe_dump(values), "utf-8")
    return home / "<script>.yaml"


@pytest.fixture(scope="module")
def swept(plan, jobs, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    done = CliRunner().invoke(app, ["sweep", str(plan), "--out", str(out)], catch_exceptions=False)
    assert jobs == [3, 3]
    return out, done


@pytest.fixture
def again(plan, swept, jobs, tmp_path, monkeypatch):
    """Runs the part that did not diverge again, in a copy, and without the slow figures."""
    monkeypatch.setattr("jaxgen.sweeps.report.render", lambda **x: dict.fromkeys(x, ()))
    out = shutil.copytree(swept[0], tmp_path / "moved")
    jobs.clear()

    def again(changes=(), **options):
        settings = {"grid.training.learning_rate": 0.01, **dict(changes)}
        return jaxgen.sweep(plan, out=out, settings=settings, **options)

    again.out = out
    return again


def test_scores_are_those_of_each_run_and_the_summary_is_their_mean_and_spread(swept):
    out, _ = swept
    rows = read_csv(out / "results.csv")[:3]
    sources, targets = zip(*toy_pairs(40, 3), strict=True)
    for row in rows:
        texts = jaxgen.load(out / row["run"]).generate(sources, decoding.Greedy())
        assert (out / row["run"] / "test.txt").read_text("utf-8").splitlines() == texts
        expected = metrics.corpus_score("chrf", texts, [[target] for target in targets])
        assert float(row["test_chrf"]) == pytest.approx(expected)
    scores = [float(row["valid_chrf"]) for row in rows]
    mean, failed = read_csv(out / "summary.csv")
    assert float(mean["valid_chrf"]) == pytest.approx(statistics.fmean(scores))
    assert float(mean["valid_chrf_std"]) == pytest.approx(statistics.stdev(scores))
    assert (mean["seeds"], failed["seeds"], failed["valid_chrf"]) == ("3", "0", "")


def test_a_failed_trial_shows_its_error_and_stops_no_other(swept):
    out, done = swept
    statuses = [row["status"] for row in read_csv(out / "results.csv")]
    assert statuses == ["finished"] * 3 + ["failed"] * 3
    assert done.exit_code == 1
    page = (out / "report.html").read_text("utf-8")
    assert done.stdout.count("no longer a number") == page.count("no longer a number") == 3


def test_the_page_has_learning_curves_and_keeps_names_as_text(swept):
    page = (swept[0] / "report.html").read_text("utf-8")
    assert all(f">{label}<" in page for label in ("train loss", "valid loss", "valid BLEU, greedy"))
    assert "&lt;script&gt;.yaml" in page
    assert "<script>.yaml" not in page
    assert page.count('id="row-0"') == 1


def test_each_plot_is_a_file_and_each_trial_has_a_curve(swept):
    names = [f"{key}-by-epoch" for key in ("train-loss", "valid-loss", "valid-bleu")]
    names += [f"{name}-of-trials" for name in names]
    files = {file.name for file in (swept[0] / "figures").iterdir()}
    assert files == {f"{name}.{kind}" for name in names for kind in ("pdf", "svg")}
    page = (swept[0] / "report.html").read_text("utf-8")
    assert all(page.count(f'href="#trial-{trial}"') == 3 for trial in range(3))


def test_the_latex_table_has_the_chosen_means_and_a_notebook_has_both_tables(again):
    with pytest.raises(InputError, match="Did you mean 'test_chrf'"):
        again(latex_columns=["test_chr"], dry_run=True)
    result = again(latex_columns=["test_chrf"])
    mean, spread = (result.summary.rows[0][key] for key in ("test_chrf", "test_chrf_std"))
    latex = (again.out / "summary.tex").read_text("utf-8")
    assert r"learning\_rate & test chrF \\" in latex
    assert rf"0.01 & {mean:.2f} {{\scriptsize $\pm$\,{spread:.2f}}} \\" in latex
    assert result._repr_html_().count("<table") == 2


def test_the_data_is_prepared_once(swept):
    assert len(list((swept[0] / "data").glob("*/ids.int32"))) == 1


def test_finished_trials_are_skipped_even_in_a_moved_folder_with_one_more_key(again, jobs):
    before = contents(again.out / "trials")
    result = again({"grid.model.hidden_size": [32]})
    assert [row["status"] for row in result.trials.rows] == ["finished"] * 3
    assert jobs == []
    assert contents(again.out / "trials") == before


def test_other_scoring_scores_again_without_training(again):
    def checkpoints():
        return {k: v for k, v in contents(again.out / "trials").items() if "checkpoints" in k}

    before = checkpoints()
    result = again({"scoring.metrics": "wer"})
    rates = [row["valid_wer"] for row in result.trials.rows]
    assert rates[result.trials.best] == min(rates) < max(rates)
    assert checkpoints() == before


def test_a_source_that_is_too_long_to_score_names_the_sweeps_own_remedy(again):
    short = {"seeds": 1, "scoring": {"test_source": None, "test_ref": None, "max_tokens": 3}}
    assert "cut long sources with scoring.truncate" in again(short).errors.popitem()[1]
    assert not again(short | {"scoring.truncate": True}).errors


def test_a_broken_run_folder_fails_alone(again):
    first, second, _ = (again.out / row["run"] for row in again().trials.rows)
    for run in first, second:
        (run / "scores.json").write_text("{")
    (first / "run.json").write_text("damaged")
    result = again()
    assert [row["status"] for row in result.trials.rows] == ["failed", "finished", "finished"]
    assert "run.json is damaged" in str(result)
    assert json.loads((second / "scores.json").read_text())["signatures"]["test_bleu"]


def test_scores_that_are_damaged_or_that_follow_a_changed_file_do_not_count(again, tmp_path):
    runs = [again.out / row["run"] for row in again(dry_run=True).trials.rows]
    for run, score in zip(runs, [1.5, "x"], strict=False):
        saved = json.loads((run / "scores.json").read_text())
        saved["scores"]["valid_bleu"] = score
        (run / "scores.json").write_text(json.dumps(saved))
    statuses = [row["status"] for row in again(dry_run=True).trials.rows]
    assert statuses == ["unfinished", "unfinished", "finished"]

    plan = Plan.read({"decoding.allowed": tmp_path / "allowed"}, {})
    digests = set()
    for text in "the dog", "the girl":
        (tmp_path / "allowed").write_text(text)
        digests.add(_scoring_digest(plan))
    assert len(digests) == 2


@pytest.mark.slow
def test_a_trial_resumes_after_the_run_that_it_began_from_has_moved(again, tiny_run, tmp_path):
    origin = shutil.copytree(tiny_run, tmp_path / "origin")
    [row] = again({"seeds": 1, "settings.init.run": str(origin)}).trials.rows
    moved = {"seeds": 1, "settings.init.run": str(origin.rename(tmp_path / "elsewhere"))}
    assert again(moved).trials.rows == [row]
    for lose in forget_last_checkpoint, lambda run: shutil.rmtree(run / "checkpoints"):
        lose(again.out / row["run"])
        (again.out / row["run"] / "scores.json").unlink()
        assert again(moved).trials.rows[0] | {"seconds": 0} == row | {"seconds": 0}


def test_a_dry_run_gives_each_status_and_writes_nothing(again, plan, tmp_path):
    before = contents(again.out)
    changes = {"grid.training.learning_rate": [0.01, DIVERGES], "seeds": [1, 9]}
    statuses = [row["status"] for row in again(changes, dry_run=True).trials.rows]
    assert statuses == ["finished", "new", "failed", "new"]
    assert contents(again.out) == before
    assert len(jaxgen.sweep(plan, out=tmp_path / "new", dry_run=True).trials.rows) == 6
    assert not (tmp_path / "new").exists()


def test_a_second_launcher_and_a_folder_of_other_files_are_refused(again, plan):
    with (
        filelock.FileLock(again.out / ".sweep" / "launcher.lock"),
        pytest.raises(InputError, match="Another sweep is running"),
    ):
        again()
    with pytest.raises(InputError, match="is not a sweep"):
        jaxgen.sweep(plan, out=plan.parent)


def test_an_edit_to_jaxgen_outdates_the_trials_unless_they_are_kept(again, monkeypatch):
    def rows(**changes):
        return {(r["status"], r["version"]) for r in again(changes, dry_run=True).trials.rows}

    assert rows() == {("finished", jaxgen.__version__)}
    monkeypatch.setattr("jaxgen.sweeps.trials.PACKAGE_CODE", "edits")
    assert rows() == {("new", jaxgen.__version__)}
    assert rows(keep_trials=True) == {("finished", f"{jaxgen.__version__} before an edit")}


def test_an_edit_to_a_metric_scores_again(again, tmp_path):
    text = "def size(outputs, references, sources): return [len(x.split()) for x in sources]"
    words = statistics.fmean(len(source.split()) for source, _ in toy_pairs(40, 3))
    for by in 1, 2:
        (tmp_path / "mine.py").write_text(text.replace("len(", f"{by} * len("))
        (row,) = again({"seeds": 1, "scoring.metrics": f"{tmp_path}/mine.py:size"}).trials.rows
        assert row["test_size"] == pytest.approx(by * words)
    assert len(list(again.out.glob("trials/*"))) == 6
