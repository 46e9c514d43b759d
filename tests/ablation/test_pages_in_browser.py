"""The pages, clicked through. Needs playwright, and Chromium on the PATH."""

import shutil

import pytest

import jaxgen
from jaxgen import decoding
from jaxgen.generation.decoders import make_decoder
from tests.ablation.examples import HOSTILE, REFERENCES, SOURCES, data_of
from tests.toy_corpus import WORDS
from tests.training.spread import SHORT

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


def is_in_sight(part):
    """Whether it is in the window, with nothing scrolled over it."""
    return part.evaluate("""part => {
        const box = part.getBoundingClientRect();
        const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return part.contains(seen) || (part.matches("text") && seen === part.ownerSVGElement);
    }""")


def scroll_to_the_end(card):
    card.evaluate("card => (card.scrollIntoView(), card.scrollTo(1e6, 1e6))")
    assert card.evaluate("card => card.scrollLeft > 0 && card.scrollTop > 0")


def leave_and_come_back(tab):
    tab.goto("about:blank")
    tab.go_back()
    tab.wait_for_timeout(200)  # The browser restores controls after the page has loaded.


@pytest.fixture(scope="module")
def large(generator, tmp_path_factory):
    """An ablation of 36 settings, some of which leave a key at its default."""
    out = tmp_path_factory.mktemp("large")
    grid = {"width": 3, "min_length": [None, 4], "alpha": list(range(-9, 9))}
    options = {"out": out, "grid": grid, "metrics": ["bleu", "chrf", "ter"]}
    return jaxgen.ablate(generator, SOURCES, REFERENCES, **options), out


@pytest.fixture(scope="module")
def long_search(generator, tmp_path_factory):
    """40 words at width 12. The reference follows the output for 20 of them."""
    path, source = tmp_path_factory.mktemp("tree") / "page.html", " ".join(([*WORDS] * 4)[:40])
    beam = make_decoder("beam", {"width": 12, "min_length": 40}, generator)
    start = generator.generate([source], beam)[0].split()[:20]
    jaxgen.inspect(generator, source, beam, out=path, ref=" ".join([*start, *["two", "door"] * 10]))
    return path.as_uri()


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


def test_after_back_the_menus_and_the_cards_agree(tab, ablated):
    def state():
        menus = [tab.input_value(f"#{menu}") for menu in ("a", "b", "metric", "side")]
        return menus, tab.inner_text("#tally"), tab.inner_text("#lines")

    tab.goto((ablated[1] / "report.html").as_uri())
    first = state()
    for menu, index in {"a": 2, "b": 1, "metric": 1, "side": 1}.items():
        tab.select_option(f"#{menu}", index=index)
    chosen = state()
    leave_and_come_back(tab)
    assert state() == chosen != first

    tab.locator('figure a[*|href="#row-2"]').first.click()  # A new entry in the same page.
    tab.select_option("#a", index=0)
    later = state()
    tab.go_back()
    tab.wait_for_timeout(200)
    assert state() == later != chosen


def test_after_back_the_slider_and_the_tree_agree(tab, long_search):
    tab.goto(long_search)
    tab.fill("#step", "7")
    leave_and_come_back(tab)
    assert tab.input_value("#step") == "7"
    assert tab.inner_text("#position").startswith("Step 7 of")
    assert tab.locator(".column:not(.future)").count() == 7


def test_a_large_attention_map_keeps_its_labels_and_has_a_scale(tab, long_search):
    tab.set_viewport_size({"width": 900, "height": 700})
    tab.goto(long_search)
    scroll_to_the_end(tab.locator("#attention"))
    for side in "top", "left":
        labels = tab.locator(f"#attention svg.{side} text")
        assert labels.count() > 40 and is_in_sight(labels.last)
    assert tab.inner_text("#scale").split() == ["Weight:", "0", "1"]
    full = tab.locator("#attention .cell").first.evaluate("cell => getComputedStyle(cell).fill")
    scale = tab.locator("#scale span").evaluate("bar => getComputedStyle(bar).backgroundImage")
    assert scale.endswith(f"{full})")


def test_show_step_brings_the_reference_into_sight(tab, long_search):
    tab.goto(long_search)
    step = int(tab.get_attribute("#to-reference", "data-step"))
    tab.click("#to-reference")
    node = tab.locator(".column").nth(step - 1).locator(".node.reference")
    assert step > 10 and is_in_sight(node) and is_in_sight(tab.locator("#position"))
    assert tab.locator("#tree").evaluate("tree => tree.scrollTop") > 0
    tab.locator("#candidates-title").evaluate("title => title.scrollIntoView()")
    assert is_in_sight(tab.locator("#candidates tr.reference .chip"))


def test_the_tree_is_followed_by_keyboard(tab, long_search):
    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)
        return tab.evaluate("followed.slice(0, current).map((node) => node.rank)")

    tab.goto(long_search)
    steps = tab.evaluate("JSON.parse(byId('data').textContent).steps")
    tab.fill("#step", "1")
    assert press("Tab", *["ArrowUp"] * 24, "ArrowDown") == [1]
    child = next(node["rank"] for node in steps[1] if node["parent"] == 1)
    assert press("ArrowRight") == [1, child]
    last = steps[1][-1]
    assert press(*["ArrowDown"] * 24) == [last["parent"], last["rank"]]
    assert is_in_sight(tab.locator(".node.cursor"))
    assert last["piece"].strip("▁") in tab.inner_text("#cursor")
    assert press("ArrowLeft") == [last["parent"]]


def test_a_notebook_shows_a_tree_that_works(tab, generator):
    output = jaxgen.inspect(generator, f"der Hund {HOSTILE}", decoding.Beam(width=3))
    tab.set_content(output._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.locator("#step").fill("1")
    frame.locator("#next").click()
    assert frame.locator("#position").inner_text().startswith("Step 2 of")
    assert HOSTILE in frame.locator("h1").inner_text()


def test_a_wide_and_long_table_keeps_its_names_and_headings(tab, large):
    tab.set_viewport_size({"width": 800, "height": 600})
    tab.goto((large[1] / "report.html").as_uri())
    scroll_to_the_end(tab.locator(".wide"))
    for row in tab.locator("thead tr"), tab.locator("#row-35"):
        cells = row.locator("th, td")
        assert all(map(is_in_sight, (cells.nth(0), cells.nth(1), cells.last)))


def test_a_tooltip_gives_its_own_plots_metric(tab, large):
    ablation, out = large
    tab.goto((out / "report.html").as_uri())
    for key, title in ("chrf", "chrF"), ("bleu", "BLEU"):
        figure = tab.locator(f'figure:has([download="{key}-by-alpha.svg"])')
        tip = figure.locator('a[*|href="#row-20"] title').text_content()
        assert tip == f"alpha -7, min_length 4: {title} {ablation.table.rows[20][key]:.2f}"


def test_a_null_value_has_a_legend_entry(tab, large):
    tab.goto((large[1] / "report.html").as_uri())
    figure = tab.locator('figure:has([download="bleu-by-alpha.svg"])')
    legend = figure.locator("#legend_1 text").all_text_contents()
    assert legend == ["min_length=default", "min_length=4"]


def test_each_plot_is_saved_from_a_page_that_stands_alone(tab, ablated, tmp_path):
    tab.goto(shutil.copy(ablated[1] / "report.html", tmp_path / "alone.html").as_uri())
    saved = {}
    for link in tab.locator("figcaption a").all():
        with tab.expect_download() as download:
            link.click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert saved == {file.name: file.read_bytes() for file in (ablated[1] / "figures").iterdir()}


def test_a_sweep_of_30_trials_ties_each_curve_to_its_row(tab, toy_corpus, tmp_path):
    rates = [round(0.002 * step, 3) for step in range(1, 16)]
    plan = {"settings": toy_corpus.settings | SHORT, "grid": {"training.learning_rate": rates}}
    plan |= {"seeds": [1, 2], "pack": 30, "decoding": {"decoder": "greedy"}}
    jaxgen.sweep(plan, out=tmp_path)
    tab.goto((tmp_path / "report.html").as_uri())
    figure = tab.locator('figure:has([download="valid-loss-by-epoch-of-trials.svg"])')

    def picked():
        curves = figure.locator("a.picked").evaluate_all("all => all.map((a) => a.href.baseVal)")
        return tab.locator("tr.picked").evaluate_all("all => all.map((row) => row.id)"), curves

    assert figure.locator("svg a").count() == 30
    tab.click("#trial-9")
    tab.mouse.move(0, 0)
    assert picked() == (["row-4", "trial-9"], ["#trial-9"])
    colour = tab.locator("#trial-9 .swatch").evaluate("x => getComputedStyle(x).backgroundColor")
    assert figure.locator("a.picked path").first.evaluate("x => x.style.stroke") == colour
    tab.focus("#row-1")
    assert picked() == (["row-1", "trial-2", "trial-3"], ["#trial-2", "#trial-3"])

    curve = figure.locator("svg a").last  # It lies on top.
    curve.scroll_into_view_if_needed()
    place = curve.locator("path").first.evaluate("""path => {
        const { x, y } = path.getPointAtLength(9).matrixTransform(path.getScreenCTM());
        return [x, y];
    }""")
    tab.mouse.click(*place)
    row = tab.locator(curve.evaluate("a => a.href.baseVal"))
    assert picked()[0][1:] == [row.get_attribute("id")] and is_in_sight(row.locator("td").first)
    assert curve.locator("title").text_content() == row.get_attribute("title")
