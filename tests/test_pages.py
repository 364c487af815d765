import base64
import json
import os
import re
import subprocess

import pytest

from support import run

# Frames the page at a width, and reports what a reader would get.
PROBE = """<iframe src="{page}" style="width: {width}px; height: 800px; border: 0" onload="
  const page = this.contentDocument;
  document.body.textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: [...page.images].map(image => image.naturalWidth > 0),
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
  }})"></iframe>"""


@pytest.fixture(scope="module")
def pages(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("survey")
    run(
        "steps/survey.py",
        "--layout=ambix",
        trained / "exp/all_gmm/final",
        trained.parent / "corpus",
        out,
    )
    return {"report": trained / "exp/report.html", "survey": out / "survey.html"}


def chromium(profile, *arguments):
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    quiet += " --disable-component-update --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    line = ["chromium", "--headless", *quiet.split(), f"--user-data-dir={profile}", *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=True, timeout=120).stdout


def test_the_report_has_the_papers_figures_and_needs_no_other_file(pages):
    text = pages["report"].read_text()
    for title in (
        "by system",
        "by fold",
        "by scene",
        "Confusions of best",
        "Training:",
        "filter bank",
        "in pairs",
    ):
        assert title in text
    for page in pages.values():
        links = re.findall(r'(?:src|href)="([^"]*)"', page.read_text())
        assert links and all(
            b"<svg" in base64.b64decode(link.partition("base64,")[2]) for link in links
        )


@pytest.mark.full
@pytest.mark.parametrize("name", ["report", "survey"])
def test_pages_fit_a_phone_and_print(pages, tmp_path, name):
    for width in (360, 1200):
        (probe := tmp_path / "probe.html").write_text(
            PROBE.format(page=pages[name].as_uri(), width=width)
        )
        shown = chromium(
            tmp_path / "profile", "--allow-file-access-from-files", "--dump-dom", probe.as_uri()
        )
        found = json.loads(re.search(r"<body>(.*)</body>", shown)[1])
        assert found["overflow"] == found["requests"] == 0 and set(found["pictures"]) == {True}
    chromium(tmp_path / "profile", f"--print-to-pdf={tmp_path}/page.pdf", pages[name].as_uri())
    assert 1 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) < 12
