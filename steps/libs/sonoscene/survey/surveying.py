"""From a site's audio, and a model if there is one, to a survey."""

from pathlib import Path

from sonoscene.audio.folders import find_audio
from sonoscene.errors import require, require_none
from sonoscene.pipeline.jobs import Launcher
from sonoscene.pipeline.model import Model
from sonoscene.survey import placing
from sonoscene.survey.calibration import calibrate
from sonoscene.survey.clock import DAY, Clock, in_zone, wall_seconds
from sonoscene.survey.listening import Listener
from sonoscene.survey.measuring import Measuring, PlacedChunk
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.problems import Problems
from sonoscene.survey.results import PlacedTake, Survey
from sonoscene.survey.selection import Selection
from sonoscene.survey.stretches import join_takes
from sonoscene.survey.takes import read_takes
from sonoscene.survey.windows import Assembly, times_within
from sonoscene.text import printable

WINDOW_SECONDS = 10  # without a model
MAX_WINDOWS = 4_000_000


def run_survey(
    model: Model | None,
    audio: Path,
    options: SurveyOptions,
    kept: Path,
    launcher: Launcher,
    workers: int,
) -> Survey:
    """The measurements go in the folder `kept`, where a later run finds them."""
    if model:
        model.require_features()
    listener = Listener(model, options.sources)
    paths = find_audio(audio) if audio.is_dir() else [audio]
    require(paths, f"{audio}: holds no audio files")
    problems = Problems(audio if audio.is_dir() else audio.parent)
    takes, unusable = read_takes(paths, model, options.layout, options.channels, problems)
    if not takes:
        require_none(problems.failures())
    zone = placing.assumed_zone(takes, options.time_zone)
    takes, scale = calibrate(placing.in_order(takes, zone), options, problems, workers)
    placement = placing.place(takes, unusable, zone, problems)
    start_time = options.start_time or placement.start_time
    clock = Clock(start_time and in_zone(start_time, zone), options.time_zone)
    require_clock(clock, options.selection, audio)

    stretches = join_takes(placement.starts)
    seconds = sum(stretch.seconds for stretch in stretches)
    window_seconds = options.window_seconds or (model.window_seconds if model else WINDOW_SECONDS)
    require(
        seconds / window_seconds <= MAX_WINDOWS,
        f"{audio}: is over the limit of {MAX_WINDOWS} windows; raise --window-seconds",
    )
    measuring = Measuring(listener, window_seconds, kept, launcher, workers)
    parts = measuring.measure(stretches, lambda p: is_selected(p, clock, options), problems)
    measuring.forget_the_rest()

    assembly = Assembly(listener, options, clock, scale, problems, seconds)
    for part in parts:
        assembly.add(part)
    source_scores = assembly.finish()
    if not assembly.stretches:
        require_none(problems.failures())
    require(assembly.stretches, f"{audio}: no whole window lies in the times that were selected")
    placed = [
        PlacedTake(take, problems.name(take.path), stretch.time_of(edge))
        for stretch in stretches
        for take, edge in zip(stretch.takes, stretch.edges.tolist())
    ]
    return Survey(
        printable(audio.resolve().name),
        assembly.stretches,
        assembly.periods.finish(),
        assembly.days.finish(),
        list(problems.listed),
        source_scores,
        placed,
        placement.timing,
        scale,
        clock,
        assembly.spectrogram,
        options,
    )


def require_clock(clock: Clock, selection: Selection, audio: Path) -> None:
    for one in selection.ranges:
        require(
            clock.is_dated or (clock.start and one.every == DAY),
            f"{audio}: has no date and time to select by; give --start-time",
        )


def is_selected(part: PlacedChunk, clock: Clock, options: SurveyOptions) -> bool:
    """Whether any of it may be."""
    if not options.selection.ranges:
        return True
    start, *_, end = part.times
    zone = part.stretch.takes[part.first_take].zone
    ends = [clock.at(time, zone) for time in (start, end)]
    # Reckoned from both of its ends, as the clocks may change in between.
    starts = [wall_seconds(time) - shift for time, shift in zip(ends, (0, end - start)) if time]
    return any(
        options.selection.keeps(times_within(at - 1, end - start + 2)).any() for at in starts
    )
