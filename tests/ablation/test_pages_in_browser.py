"""Both pages, clicked through. Needs playwright, and Chromium on the PATH."""

import shutil

import pytest

import jaxgen
from jaxgen import decoding
from tests.ablation.examples import HOSTILE, data_of

pytestmark = pytest.mark.browser

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    problems = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=_OFFLINE)
        tab = browser.new_page()
        tab.on("pageerror", problems.append)
        tab.on("console", problems.append)
        tab.on("request", lambda asked: asked.is_navigation_request() or problems.append(asked))
        yield tab
        assert tab.locator("img").count() == 0 and tab.title() != "ran"
        tab.set_viewport_size({"width": 400, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 400
    assert problems == []


def test_the_report(tab, ablated):
    ablation, out = ablated
    tab.goto((out / "report.html").as_uri())
    assert "<script>" in tab.inner_text("h1")

    def order():
        return [row.get_attribute("id") for row in tab.locator(".results tbody tr").all()]

    by_bleu = sorted(range(3), key=lambda index: ablation.table.rows[index]["bleu"], reverse=True)
    tab.get_by_role("button", name="BLEU").click()
    assert order() == [f"row-{index}" for index in by_bleu]
    tab.get_by_role("button", name="BLEU").click()
    assert order() == [f"row-{index}" for index in by_bleu[::-1]]

    tab.locator('figure a[*|href="#row-2"]').first.click()
    assert tab.locator("tr:target").get_attribute("id") == "row-2"

    first, _, last = ablation.outputs.values()
    differing = sum(map(str.__ne__, first, last))
    tab.select_option("#b", label="beam width=3 alpha=8")
    assert f"differ on {differing} of 26 lines" in tab.inner_text("#tally")
    while tab.is_visible("#more"):
        tab.click("#more")
    assert tab.locator(".line").count() == differing
    assert HOSTILE in tab.inner_text("#lines")
    gains = [
        float(tag.split()[-1]) for tag in tab.locator(".line .tag:has-text('by')").all_inner_texts()
    ]
    assert gains == sorted(gains, reverse=True)
    line = int(tab.locator(".line .eyebrow").first.inner_text().split()[1]) - 1
    assert tab.locator(".line .b span").first.inner_text() == last[line]
    assert tab.locator(".line mark").count() > 0
    tab.select_option("#b", label="beam width=3 alpha=1")
    assert tab.locator(".line").count() == 0


def test_the_search_tree(tab, generator, tmp_path):
    path, beam = tmp_path / "page.html", decoding.Beam(width=3)
    output = jaxgen.inspect(generator, f"der Hund {HOSTILE}", beam, out=path, ref=f"the {HOSTILE}")
    data = data_of(path)
    steps = data["steps"]
    tab.goto(path.as_uri())
    assert HOSTILE in tab.inner_text("h1")
    assert tab.locator(".node.followed").count() == len(output.tokens)
    assert tab.locator("#attention .cell").count() == len(data["attention"])

    tab.click("#to-reference")
    assert "fell off" in tab.inner_text("#candidates tr.reference")
    tab.fill("#step", "1")
    assert tab.is_disabled("#previous")
    tab.click("#next")
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#position") == f"Step 3 of {len(steps)}"
    assert tab.locator(".column.future").count() == len(steps) - 3
    fates = tab.locator("#candidates .chip:not(.lost)").all_inner_texts()
    assert fates == [node["fate"] for node in steps[2]]

    tab.locator(".column").nth(1).locator(".node.pruned").first.click()
    assert tab.locator(".node.followed").count() == 2
    tab.click("#play")
    tab.get_by_text(f"Step {len(steps)} of").wait_for()
    assert output.text in tab.locator("#finished tr").first.inner_text()
