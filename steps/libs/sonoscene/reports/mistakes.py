"""The most confident mistakes, with a clip of each to play."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonoscene.audio import clips
from sonoscene.audio.files import is_pipe, open_entry
from sonoscene.data.datadir import DataDir
from sonoscene.digests import file_status
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable
from sonoscene.reports.records import SegmentPrediction, prediction_of

SHOWN = 10
PER_LOCATION = 3  # so that one mislabelled file does not fill the table


def most_confident(outcomes: Outcomes, system: str) -> list[SegmentPrediction]:
    confidences = outcomes.confidences(system)
    wrong = np.flatnonzero(~outcomes.correct[:, outcomes.systems.index(system)])
    chosen, uses = list[SegmentPrediction](), np.zeros(outcomes.num_locations, int)
    for row in wrong[np.argsort(-confidences[wrong], kind="stable")]:
        uses[outcomes.locations[row]] += 1
        if uses[outcomes.locations[row]] <= PER_LOCATION and len(chosen) < SHOWN:
            decoded, key = outcomes.decoded[system], outcomes.keys[row]
            chosen.append(prediction_of(outcomes.data, decoded, system, key, confidences[row]))
    return chosen


def write_clip(data: DataDir, mistake: SegmentPrediction, directory: Path) -> str:
    """Its address from the page, or "" where the audio is no file."""
    if is_pipe(mistake.file) or not Path(mistake.file).is_file():
        return ""
    listed = data.first_tracks[mistake.utterance]
    audio, (_, start, end) = data.audio_of(listed), data.segments[listed]
    name = clips.address_of(audio, file_status(Path(mistake.file)), start, end)
    if not (directory / name).exists():
        with open_entry(*audio) as source:
            clips.write_clip(directory / name, source, source.span(start, end))
    return name


def tables(outcomes: Outcomes, directory: Path) -> list[PageTable]:
    """A table for each system. Its clips are written beside the page in `directory`."""
    made = []
    for system in outcomes.systems:
        mistakes = most_confident(outcomes, system)
        made.append(
            PageTable(
                f"The most confident mistakes of {system}",
                ["file", "time", "label", "answer", "probability"],
                list(map(row_of, mistakes)),
                f"At most {PER_LOCATION} of each location. The clips are in the folder "
                f"{clips.FOLDER} beside this page, and are made louder.",
                "text",
                [write_clip(outcomes.data, mistake, directory) for mistake in mistakes],
            )
        )
    return made


def row_of(one: SegmentPrediction) -> Sequence[str]:
    named = one.file and not is_pipe(one.file)
    file = str(Path(*Path(one.file).parts[-2:])) if named else one.utterance
    time = f"{clock(one.start)}–{clock(one.end)}"
    return file, time, one.scene, one.answer, f"{one.probability:.2f}"


def clock(seconds: float | None) -> str:
    return "end" if seconds is None else "{}:{:02d}".format(*divmod(round(seconds), 60))
