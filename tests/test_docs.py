"""The docs' examples run, and their links lead somewhere."""

import re
import shutil
import sys

import pytest

from support import (
    ROOT,
    examples,
    read_csv,
    run,
    scene_sound,
    write_audio,
    write_corpus,
    write_week,
)

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_guide_and_then_the_api(tmp_path):
    write_corpus(tmp_path / "recordings")
    write_audio(tmp_path / "site.wav", scene_sound("hiss", 12, seed=9))
    scenes = write_week(tmp_path / "site")
    rows = (f"site/{name},{scene},site\n" for name, scene in scenes.items())
    (tmp_path / "labels.csv").write_text("file,scene,location\n" + "".join(rows))
    command = (
        """sonoscene() { python3 -c 'from sonoscene.cli.command import main; main()' "$@"; }\n"""
    )
    guide = run(
        shutil.which("bash"), "-ec", command + "".join(examples("guide.md", "sh")), cwd=tmp_path
    )
    assert "site.wav\thiss\t" in guide.stdout
    assert {
        row["file"]: row["scene"] for row in read_csv(tmp_path / "survey/timeline.csv")
    } == scenes
    printed = [
        run(sys.executable, "-c", code, cwd=tmp_path).stdout
        for code in examples("api.md", "python")
    ]
    assert len(printed) == 5 and "baseline_gmm" in printed[0] and printed[2].startswith("hiss 0.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (page.parent / name).exists(), name
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / (name or page.name)).read_text(), re.MULTILINE
            )
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
