import pickle
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.cli.main import app
from jaxgen.generation.outputs import Output
from tests.ablation.examples import HOSTILE, data_of

SOURCE, TARGET = "der Hund läuft", "the dog runs"
BEAM = decoding.Beam(width=3)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def prefixes(steps):
    """Each step's candidates, as their text so far."""
    texts = {-1: ""}
    for step in steps:
        texts = {n["rank"]: texts[n["parent"]] + n["piece"].replace("▁", " ") for n in step}
        yield [(texts[node["rank"]].strip(), node) for node in step]


def test_the_tree_is_the_search_and_its_figures_are_the_models(generator, page):
    output = jaxgen.inspect(generator, SOURCE, BEAM, out=page, ref=TARGET)
    assert output.text == TARGET
    data = data_of(page)
    steps = list(prefixes(data["steps"]))
    assert all(sum(node["fate"] == "kept" for _, node in step) <= 3 for step in steps)
    ended = [(text, node) for step in steps for text, node in step if node["fate"] == "finished"]
    assert max(ended, key=lambda pair: pair[1]["score"])[0] == f"{TARGET}⏎"
    for text, node in ended:
        (forced,) = generator.score([SOURCE], [text.removesuffix("⏎")])
        assert node["logProb"] == pytest.approx(forced, abs=1e-3)
    for row in range(4):
        weights = [weight for at, _, weight in data["attention"] if at == row]
        assert sum(weights) == pytest.approx(1, abs=0.02)
    assert "The output is the reference." in page.read_text("utf-8")


@pytest.mark.parametrize("reference", ["the dog door door", "the dog", "street"])
def test_the_step_at_which_a_reference_is_lost(reference, generator, page):
    jaxgen.inspect(generator, SOURCE, BEAM, out=page, ref=reference)
    words = [*reference.split(), "⏎"]
    for number, step in enumerate(prefixes(data_of(page)["steps"]), 1):
        fate = {text: node["fate"] for text, node in step}.get(
            " ".join(words[:number]).replace(" ⏎", "⏎")
        )
        if fate != "kept":
            break
    story = {"kept": "stopped, at", "finished": "finished at"}.get(fate, "fell off the beam at")
    assert f"{story} step {number}" in page.read_text("utf-8")
    assert "A model error" in page.read_text("utf-8")


def test_a_reference_that_outscores_the_output_is_a_search_error(generator, page):
    # This penalty favours the empty output, which is too improbable to get on the beam.
    output = jaxgen.inspect(generator, SOURCE, decoding.Beam(width=3, alpha=-10), out=page, ref="")
    assert generator.score([SOURCE], [""])[0] > output.score
    assert "A search error" in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("reference", "reason"), [("dog " * 9, "It has 10 tokens"), ("the cat", "cannot spell it")]
)
def test_no_search_is_blamed_for_a_reference_out_of_reach(reference, reason, generator, page):
    jaxgen.inspect(generator, SOURCE, BEAM, out=page, ref=reference)
    assert reason in page.read_text("utf-8")


def test_the_result_is_an_output_that_a_notebook_shows_as_the_page(generator, page, capsys):
    found = jaxgen.inspect(generator, SOURCE, BEAM)
    assert capsys.readouterr().out == ""
    assert found == jaxgen.inspect(generator, SOURCE, BEAM, out=page) == Output(**vars(found))
    assert ElementTree.fromstring(found._repr_html_()).get("srcdoc").split() == (
        page.read_text("utf-8").split()
    )
    assert "page" not in found.as_json() and pickle.loads(pickle.dumps(found)).page == found.page


def test_the_command_keeps_text_as_text(tiny_run, page):
    arguments = [tiny_run, HOSTILE, "--ref", HOSTILE, "-s", "width=3", "-o", page]
    CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)
    html = page.read_text("utf-8")
    assert html.count("<script") == html.count("</script") == 2
    assert "<img" not in html and "&lt;img src=x" in html


@pytest.mark.parametrize(
    ("text", "decoder", "message"),
    [
        (" ", None, "blank"),
        ("\udcfc", None, "not UTF-8"),
        ("der " * 2000, None, "a page can draw 1,024"),
        (SOURCE, decoding.Beam(width=16_000), "Lower width"),
        (SOURCE, decoding.Sample(), "not Sample"),
    ],
    ids=["blank", "bytes", "long", "wide", "sample"],
)
def test_what_cannot_be_drawn_is_refused(text, decoder, message, generator, page):
    with pytest.raises(InputError, match=message):
        jaxgen.inspect(generator, text, decoder, out=page)
    assert not page.exists()


@pytest.mark.slow
def test_greedy_search_and_constraints_give_what_generate_gives(generator, page):
    from jaxgen.constraints import Phrases, Regex

    required = decoding.Beam(width=3, processors=(Phrases(["door"]),))
    impossible = decoding.Beam(width=3, processors=(Regex("(dog ){200}dog"),))
    for decoder in decoding.Greedy(), required, impossible:
        output = jaxgen.inspect(generator, SOURCE, decoder, out=page, ref=TARGET)
        assert [output.text] == generator.generate([SOURCE], decoder)


@pytest.mark.contract
def test_a_penalty_under_greedy_search_scales_what_it_does_in_generate(generator, page):
    from jaxgen.constraints import Regex

    greedy = decoding.Greedy(processors=(decoding.RepetitionPenalty(penalty=2), Regex("dog dog")))
    ((expected,),) = generator.stream(["Hund"], greedy)
    found = jaxgen.inspect(generator, "Hund", greedy, out=page)
    assert expected.score != pytest.approx(expected.log_prob, abs=1e-3)
    assert (found.text, found.score) == ("dog dog", pytest.approx(expected.score, abs=1e-4))
