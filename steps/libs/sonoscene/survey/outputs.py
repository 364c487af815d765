"""Writing a survey's files."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from sonoscene.audio import clips
from sonoscene.errors import require
from sonoscene.ownership import claim, discard, owned_files
from sonoscene.pipeline.jobs import Launcher
from sonoscene.pipeline.model import Model
from sonoscene.survey import audacity, excerpts, page, tables
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.results import Survey
from sonoscene.survey.surveying import run_survey
from sonoscene.writing import atomic_write, write_text

# Each table, and its columns if it has no rows.
TABLES: dict[str, tuple[Callable[[Survey], tables.Rows], tuple[str, ...]]] = {
    "timeline.csv": (tables.timeline, ()),
    "scenes.csv": (tables.scenes, ()),
    "periods.csv": (tables.periods, ("start", "end", "seconds", *tables.PERIOD_LEVELS)),
    "days.csv": (tables.days, ("date", *tables.DAY_LEVELS, *tables.DAY_SECONDS)),
    "sources.csv": (tables.sources, ()),
    "problems.csv": (tables.problems, ("file", "problem")),
}
PAGE, LABELS, FILES_LABELS, KEPT = "survey.html", "labels.txt", "labels", ".measured"
NAMES = (*TABLES, LABELS, PAGE)


def survey_into(
    directory: Path,
    model: Model | None,
    audio: Path,
    options: SurveyOptions,
    launcher: Launcher,
    workers: int,
) -> Survey:
    """The directory is claimed first, so that a week's work is never refused at its end."""
    require(not directory.is_file(), f"{directory}: is a file; OUT is a folder, and comes last")
    with claim(directory, [*NAMES, FILES_LABELS, KEPT, clips.FOLDER]):
        survey = run_survey(model, audio, options, directory.absolute() / KEPT, launcher, workers)
        write_outputs(survey, model, directory, workers)
    return survey


def write_table(path: Path, rows: tables.Rows, columns: tuple[str, ...]) -> None:
    """Row by row, as a month's timeline is large."""
    first = next(rows, None)
    if first or columns:
        with atomic_write(path) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            writer = csv.DictWriter(text, list(first or columns), lineterminator="\n")
            writer.writeheader()
            writer.writerows([first] if first else [])
            writer.writerows(rows)
            text.detach()


def write_files_labels(survey: Survey, folder: Path) -> None:
    tracks = dict(audacity.track_of_each_file(survey)) if len(survey.takes) > 1 else {}
    discard(folder, set(owned_files(folder)) - set(tracks))
    if tracks:
        with claim(folder, tracks):
            for name, text in tracks.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_text(folder / name, text)


def write_outputs(survey: Survey, model: Model | None, directory: Path, workers: int) -> None:
    """Old and new files are never side by side, and the page is missing until all are whole."""
    discard(directory, [PAGE])
    discard(directory, NAMES)
    for name, (rows, columns) in TABLES.items():
        write_table(directory / name, rows(survey), columns)
    write_text(directory / LABELS, audacity.whole_track(survey))
    write_files_labels(survey, directory / FILES_LABELS)
    chosen = excerpts.choose(survey)
    addresses = excerpts.write_clips(survey, chosen.windows, directory, workers)
    with atomic_write(directory / PAGE) as file:
        file.writelines(part.encode() for part in page.render(survey, model, chosen, addresses))
