#!/usr/bin/env python3
"""How pure a survey's groups are, and how often it names the source that a label implies.

DATA is the tests' folder of real audio. Each of its sets becomes one made-up survey.
"""

import argparse
import tempfile
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import soundfile

import sonoscene
from common import MAX_SECONDS, show
from sonoscene import cli
from sonoscene.audio import find_audio

SOURCES = {
    **dict.fromkeys(["beach", "rain", "stream", "Rain", "Sea waves"], "water"),
    **dict.fromkeys(["woodland", "Rooster"], "birds"),
    **dict.fromkeys(["Baby cry", "Person sneeze"], "people"),
    "night": "insects",
    "street": "road",
    "train": "rail",
    "Dog bark": "animals",
    "Helicopter": "aircraft",
    "Chainsaw": "machinery",
}


def write_site(paths, folder):
    """Each new file's name -> its label."""
    labels = {}
    for number, path in enumerate(paths):
        rate = soundfile.info(path).samplerate
        name = f"{datetime(2026, 5, 1) + timedelta(minutes=10 * number):%Y%m%d_%H%M%S}.wav"
        soundfile.write(folder / name, soundfile.read(path, MAX_SECONDS * rate)[0], rate, "FLOAT")
        labels[name] = path.parent.name.rpartition(" - ")[2]
    return labels


def in_own_group(windows, labels):
    members = {window.group: Counter() for window in windows}
    for window in windows:
        members[window.group][labels[window.file]] += 1
    return [members[w.group].most_common(1)[0][0] == labels[w.file] for w in windows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name in ("scenes", "esc10"):
        with tempfile.TemporaryDirectory() as folder:
            labels = write_site(find_audio(data / name), Path(folder))
            for sources in (False, True):
                windows = sonoscene.survey_audio(None, folder, sources=sources).windows
                what = f"{name}, {len(windows)} windows{', with --sources' * sources}"
                groups = len({window.group for window in windows})
                show(
                    f"{what}: in one of {groups} groups of its label", in_own_group(windows, labels)
                )
        pairs = [(w.source, SOURCES.get(labels[w.file])) for w in windows]
        show(f"{what}: the label's source", [found == wanted for found, wanted in pairs if wanted])


if __name__ == "__main__":
    cli.run(main)
