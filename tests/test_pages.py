"""Both pages, as a browser shows them."""

import re
import shutil

import numpy as np
import pytest

import sonoscene
from support import read_csv, recipe, run, scene_sound, write_audio, write_week

SURVEY = "steps/survey.py"
NASTY = '=<img src=x onerror="window.sprung=1"></script>, "x"'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page offline. An error in it, or a request for anything but a file, fails."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path, width=1100):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda r: re.match("file:|data:|blob:", r.url) or faults.append(r.url))
        page.goto(path.as_uri())
        if path.name == "survey.html":
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    root = tmp_path_factory.mktemp("week")
    scenes = write_week(root / "site")
    run(SURVEY, root / "site", root / "out")
    return root, scenes


@pytest.fixture(scope="module")
def pages(trained, week, tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    model, corpus = trained / "exp/all_gmm/final", trained.parent / "corpus"
    run(SURVEY, "--layout=ambix", model, corpus, root / "survey")
    options = ["--demo-seconds=3", "--systems", "best baseline_gmm mfcc_gmm", "--seeds=0,1"]
    recipe("tau", "--demo", *options, "--work-dir", root)
    return {
        "papers": trained / "exp/report.html",
        "wide report": root / "exp/report.html",
        "spatial survey": root / "survey/survey.html",
        "week": week[0] / "out/survey.html",
    }


def table_with(page, name):
    """The timeline's table that has this column."""
    models = "[...Bokeh.documents[0].all_models]"
    return page.evaluate(f"{models}.find(one => one.data?.{name}?.length).data")


def shown_seconds(page):
    return page.evaluate(
        "(r => r.end - r.start)(Bokeh.documents[0].roots()[0].children[0].x_range)"
    )


def test_the_report_has_the_papers_figures_and_needs_no_other_file(trained):
    text = (trained / "exp/report.html").read_text()
    titles = "by system,by fold,by scene,Confusions of best,Training:,filter bank,in pairs"
    assert all(title in text for title in titles.split(","))
    links = re.findall(r'(?:src|href)="([^"]*)"', text)
    assert links and all(link.startswith(("data:image/svg", "clips/")) for link in links)


def test_a_scene_keeps_its_colour_between_surveys(trained, tmp_path):
    colours = []
    for scenes in (["hum", "whistle", "whistle"], ["hiss", "hiss", "hum"]):
        path = write_audio(tmp_path / "a.wav", np.vstack([scene_sound(s, 4, 9) for s in scenes]))
        sonoscene.survey_audio(trained / "exp/best/final", path, tmp_path / "out")
        page = (tmp_path / "out/survey.html").read_text()
        colours += re.findall(r'background: (#\w+)"></i><span>(\w+)', page)
    assert len(colours) == 4 and len(set(colours)) == len(dict(colours)) == 3


@pytest.mark.full
@pytest.mark.parametrize("name", ["papers", "wide report", "spatial survey", "week"])
def test_pages_fit_a_phone_and_print(pages, visit, name):
    for width in (360, 1200):
        page = visit(pages[name], width)
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        boxes = "[document.documentElement, ...document.querySelectorAll('.scroll')]"
        assert (
            page.evaluate(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).length") == 0
        )
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf())) < 16


@pytest.mark.full
@pytest.mark.parametrize("name", ["wide report", "week"])
def test_clips_play(pages, visit, name):
    page = visit(pages[name])
    page.locator("h1").click()
    assert page.locator("audio").first.evaluate("a => a.play().then(() => a.duration)") >= 1


@pytest.mark.full
def test_the_timeline_zooms_from_a_week_to_a_window_by_mouse_and_keyboard(week, visit):
    page = visit(week[0] / "out/survey.html")
    week_seconds = shown_seconds(page)
    assert week_seconds > 6 * 86_400
    for name in ("colour", "level"):  # neither the scenes nor the spectrogram have holes
        left, right = (np.unique(table_with(page, name)[side]) for side in ("left", "right"))
        assert np.allclose(left[1:], right[:-1]) and right[-1] - left[0] > 0.99 * week_seconds

    box = page.locator("#timeline").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + 300
    page.mouse.move(x, y, steps=3)
    assert re.search(r"2026-05-0\d .*group.*LAeq -\d", page.locator(".tip").first.text_content())
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=5)
    page.mouse.up()
    page.wait_for_timeout(300)
    assert shown_seconds(page) < week_seconds / 5
    page.mouse.dblclick(x, y)
    page.wait_for_timeout(500)
    assert shown_seconds(page) == week_seconds

    page.focus("#timeline")
    for key in ["ArrowRight", *"+" * 12, "ArrowRight"]:
        page.keyboard.press(key)
    said = page.locator("#readout").text_content()
    [row] = [r for r in read_csv(week[0] / "out/timeline.csv") if r["clock_time"] in said]
    assert shown_seconds(page) == 2 and row["file"] in said
    assert float(re.search(r"LAeq (\S+),", said)[1]) == pytest.approx(float(row["laeq"]), abs=0.06)


@pytest.mark.full
def test_the_whole_loop_from_no_labels_to_a_survey_by_scene(week, visit, tmp_path):
    root, scenes = week
    rows = read_csv(root / "out/timeline.csv")
    names = {"hum": "hum", "hiss": "café", "whistle": NASTY}
    page = visit(root / "out/survey.html")
    for group, file in {row["group"]: row["file"] for row in rows}.items():
        page.get_by_label(f"Name of group {group}", exact=True).fill(names[scenes[file]])
    corrected = page.locator(".passage").last
    corrected.locator("input").fill("odd one")
    [odd] = [row for row in rows if row["clock_time"] == corrected.locator("button").text_content()]

    page = visit(root / "out/survey.html")
    assert page.locator(".passage input").last.input_value() == "odd one"
    for x in range(100, 900, 40):
        page.mouse.move(page.locator("#timeline").bounding_box()["x"] + x, 500)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save labels.csv").click()
    download.value.save_as(tmp_path / "labels.csv")
    assert (
        page.evaluate("window.sprung") is None and NASTY in page.locator("#legend").text_content()
    )
    assert "\"'=" in (tmp_path / "labels.csv").read_text()

    said = recipe("custom", "--labels", tmp_path / "labels.csv", "--work-dir", tmp_path).stdout
    assert "other times at this site" in said and "trained on odd one" in said
    again = sonoscene.survey_audio(tmp_path / "exp/best/final", root / "site", tmp_path / "again")
    right = [w.scene == names[scenes[w.file]] for w in again.windows if w.file != odd["file"]]
    assert np.mean(right) > 0.9
    assert visit(tmp_path / "again/survey.html").evaluate("window.sprung") is None
