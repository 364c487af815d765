#!/usr/bin/env python3
"""The memory that a continuous month takes, and how soon its page opens. Needs Chromium.

The month is links to three simulated files of ten minutes, so only those are really measured.
"""

import argparse
import shutil
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[1]))
from support import SCENES, peak_megabytes, scene_sound, write_audio

RATE, MINUTES, DAYS = 16_000, 10, 31


def write_month(root):
    for number, scene in enumerate(SCENES):
        sound = scene_sound(scene, 60 * MINUTES, number, RATE) / 3**number
        write_audio(root / f"{scene}.wav", sound, RATE, "PCM_16")
    (root / "site").mkdir()
    for minutes in range(0, DAYS * 1440, MINUTES):
        start = datetime(2026, 5, 1) + timedelta(minutes=minutes)
        scene = list(SCENES)[(start.hour + start.weekday()) // 8 % 3]
        (root / f"site/{start:%Y%m%d_%H%M%S}.wav").hardlink_to(root / f"{scene}.wav")


def seconds_to_open(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page, started = browser.new_page(), time.monotonic()
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")
            yield time.monotonic() - started
            page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder.absolute()
    if not (root / "site").exists():
        write_month(root)
    started = time.monotonic()
    peak = peak_megabytes("steps/survey.py", root / "site", root / "out")
    print(f"survey: {time.monotonic() - started:.0f} s, {peak:.0f} MB")
    page = root / "out/survey.html"
    times = ", ".join(f"{seconds:.2f}" for seconds in seconds_to_open(page))
    print(f"page: {page.stat().st_size / 1e6:.0f} MB, opened in {times} s")


if __name__ == "__main__":
    main()
