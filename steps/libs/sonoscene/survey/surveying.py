"""From a model and a site's audio to a survey."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sonoscene.audio.faults import StereoFault
from sonoscene.audio.folders import find_audio
from sonoscene.data.datadir import UNKNOWN
from sonoscene.errors import InputError, require, require_none
from sonoscene.pipeline.model import Model
from sonoscene.progress import progress
from sonoscene.survey import placing
from sonoscene.survey.calibrator import find_calibrators
from sonoscene.survey.clock import Clock, in_zone
from sonoscene.survey.metering import Levels, WindowMeter
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.problems import Problems
from sonoscene.survey.results import CALIBRATED, RELATIVE, Survey, Window
from sonoscene.survey.smoothing import smooth
from sonoscene.survey.spectrogram import Spectrogram
from sonoscene.survey.stretches import Stretch, join_takes
from sonoscene.survey.takes import Take, read_takes
from sonoscene.text import printable

MIN_REPORTED_SECONDS = 0.1  # codecs put shorter runs of zeros at the start of a file


def run_survey(model: Model, audio: Path, options: SurveyOptions) -> Survey:
    model.require_features()
    paths = find_audio(audio) if audio.is_dir() else [audio]
    require(paths, f"{audio}: holds no audio files")
    problems = Problems(audio if audio.is_dir() else audio.parent)
    takes, unusable = read_takes(paths, model, options.layout, options.channels, problems)
    if not takes:
        require_none(problems.failures())
    zone = placing.assumed_zone(takes, options.time_zone)
    takes = placing.in_order(takes, zone)
    calibrators = set_calibrators_aside(takes, options.full_scale_db, problems)
    placement = placing.place([t for t in takes if t not in calibrators], unusable, zone, problems)

    start_time = options.start_time or placement.start_time
    clock = Clock(start_time and in_zone(start_time, zone), options.time_zone)
    gain = reference_gain(list(placement.starts), calibrators, problems)
    stretches = join_takes(placement.starts)
    spectrogram = Spectrogram(stretches[-1].time_of(stretches[-1].length))
    surveyor = Surveyor(model, options, clock, gain, spectrogram, problems)
    measured = surveyor.measure(stretches)
    if not measured:
        require_none(problems.failures())
    name, listed = printable(audio.resolve().name), list(problems.listed)
    return Survey(name, measured, listed, placement.timing, surveyor.unit, clock, spectrogram)


def set_calibrators_aside(
    takes: list[Take], full_scale_db: float | None, problems: Problems
) -> list[Take]:
    calibrators, doubtful = find_calibrators(takes)
    for take, tone in calibrators.items():
        reading = f"{tone.level:.2f} {RELATIVE}"
        if full_scale_db is not None:
            reading = f"{tone.level + full_scale_db:.2f} {CALIBRATED} ({reading})"
        problems.doubt(
            take.path,
            f"is a calibrator's tone of {tone.hz:.0f} Hz, which reads {reading}; it is left out",
        )
    for take, tone in doubtful.items():
        problems.doubt(
            take.path,
            f"holds a steady tone of {tone.hz:.0f} Hz, which counts as the site's; if it is a "
            "calibrator's, put the word calibration in the file's name",
        )
    return list(calibrators)


def reference_gain(takes: list[Take], calibrators: list[Take], problems: Problems) -> str:
    """The gain that the levels are for: a calibrator's if the survey has it, or else the first."""
    gains = [take.gain for take in takes if take.gain]
    calibrated = [take.gain for take in calibrators if take.gain in gains]
    reference = next(iter(calibrated + gains), "")
    for take in takes + calibrators if reference else ():
        if take.gain not in ("", reference):
            problems.doubt(
                take.path,
                f"was recorded at the gain {take.gain}, and not at {reference}, so its levels are "
                "not calibrated with the rest, and are left out of the totals",
            )
    return reference


@dataclass
class Surveyor:
    model: Model
    options: SurveyOptions
    clock: Clock
    gain: str
    spectrogram: Spectrogram
    problems: Problems
    dropout_seconds: dict[tuple[Path, str], float] = field(
        default_factory=lambda: defaultdict(float)
    )

    @property
    def unit(self) -> str:
        return RELATIVE if self.options.full_scale_db is None else CALIBRATED

    def measure(self, stretches: list[Stretch]) -> list[list[Window]]:
        """The windows of each stretch. A take that turns out to be damaged splits its stretch."""
        measured, waiting = [], stretches[::-1]
        seconds = self.options.window_seconds or self.model.window_seconds
        with progress("surveying", sum(stretch.seconds for stretch in stretches)) as bar:
            while waiting:
                stretch, windows, probabilities = waiting.pop(), [], []
                meter = WindowMeter(stretch, self.spectrogram)
                with stretch.stack:
                    for span in stretch.windows(seconds):
                        try:
                            window, own = self.measure_window(meter, span)
                        except InputError as error:
                            self.report_damage(stretch, span, error)
                            waiting += stretch.around(stretch.last_read, span.start)[::-1]
                            break
                        windows.append(window)
                        probabilities.append(own)
                        bar.update(min(len(span) / stretch.rate, bar.total - bar.n))
                if windows:
                    span_and_limit = self.options.smooth_windows, self.options.min_probability
                    smooth(windows, np.array(probabilities), self.model.scenes, *span_and_limit)
                    measured.append(windows)
        for (path, kind), total in self.dropout_seconds.items():
            if total >= MIN_REPORTED_SECONDS:
                self.problems.doubt(path, f"has {total:.1f} s of {kind}, left out of every level")
        return measured

    def report_damage(self, stretch: Stretch, span: range, error: InputError) -> None:
        surveyed = max(span.start - stretch.edges[stretch.last_read], 0) / stretch.rate
        lost = f"it is left out from {surveyed:.1f} s on" if surveyed else "it is left out"
        self.problems.fail(stretch.takes[stretch.last_read].path, f"{error}; {lost}")

    def measure_window(self, meter: WindowMeter, span: range) -> tuple[Window, list[float]]:
        """One window, and each scene's probability in it."""
        stretch, take = meter.stretch, meter.stretch.take_at(span.start)
        meter.begin(span.start)
        tracks, faults, _ = heard = self.model.hear(stretch, span, [meter])
        prediction = self.model.predict(heard)
        levels = meter.levels() if tracks else Levels()

        if levels.dead_channel is not None:
            faults.append(StereoFault(levels.dead_channel))
        for fault in faults:
            self.problems.doubt(take.path, self.model.describe_fault(fault))
        self.count_dropouts(stretch, meter.dropouts if tracks else [span], "digital dropout")
        if not faults:
            self.count_dropouts(stretch, meter.one_sided_dropouts, "dropout in one channel")

        comparable = take.gain in ("", self.gain)
        offset = (self.options.full_scale_db or 0) if comparable else 0
        start = stretch.time_of(span.start)
        zone = take.origin.stamp.time.tzinfo if take.origin.stamp else None
        azimuth, elevation, diffuseness = levels.direction or [math.nan] * 3
        window = Window(
            start=start,
            end=stretch.time_of(span.stop),
            scene=prediction.scene,
            probability=prediction.probability,
            laeq=levels.laeq + offset,
            la10=levels.la10 + offset,
            la90=levels.la90 + offset,
            clipped=meter.clipped,
            smoothed_scene=prediction.scene,
            uncertain=False,
            clock_time=self.clock.at(start, zone),
            level_unit=self.unit if comparable else f"{RELATIVE} at the gain {take.gain}",
            file=self.problems.name(take.path),
            measured_seconds=levels.seconds,
            file_start=(span.start - stretch.edges[stretch.number_at(span.start)]) / stretch.rate,
            path=printable(take.path.absolute()),
            azimuth=azimuth,
            elevation=elevation,
            diffuseness=diffuseness,
        )
        # An unknown window has no say in its neighbours' scenes, and keeps its own.
        votes = {} if prediction.scene == UNKNOWN else prediction.probabilities
        return window, [votes.get(scene, 0) for scene in self.model.scenes]

    def count_dropouts(self, stretch: Stretch, runs: list[range], kind: str) -> None:
        for run in runs:
            self.dropout_seconds[stretch.take_at(run.start).path, kind] += len(run) / stretch.rate
