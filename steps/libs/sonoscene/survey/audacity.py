"""A survey's scenes as label tracks for Audacity."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sonoscene.survey.placing import BY_NAMES
from sonoscene.survey.results import Survey
from sonoscene.text import printable

Label = tuple[float, float, str]


def labels_of(survey: Survey) -> list[Label]:
    """In seconds into the survey."""
    return [
        (run[0].start, run[-1].end, printable(run[0].label) + " (uncertain)" * run[0].uncertain)
        for run in survey.passages()
    ]


def as_text(labels: Iterable[Label]) -> str:
    return "".join(f"{start:.6f}\t{end:.6f}\t{name}\n" for start, end, name in labels)


def whole_track(survey: Survey) -> str:
    labels = labels_of(survey)
    if survey.timing == BY_NAMES:
        end = labels[-1][1]
        labels.append((end, end, f"(the files have no time stamps, and were {BY_NAMES})"))
    return as_text(labels)


def track_of_each_file(survey: Survey) -> Iterator[tuple[str, str]]:
    """Its name, and its labels in seconds into that file."""
    labels = labels_of(survey)
    starts, ends = np.array([label[:2] for label in labels]).T
    for placed in survey.takes:
        first, last = (
            np.searchsorted(ends, placed.start + 1e-6),
            np.searchsorted(starts, placed.end - 1e-6),
        )
        own = (
            (max(start, placed.start) - placed.start, min(end, placed.end) - placed.start, name)
            for start, end, name in labels[first:last]
        )
        yield str(Path(placed.name).with_suffix(".txt")), as_text(own)
