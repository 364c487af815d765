"""Which takes are a calibrator's, and what the levels of the others are relative to."""

from pathlib import Path

from sonoscene.errors import InputError, require
from sonoscene.survey.calibrator import MAX_SECONDS, Tone, find_calibrators, steady_tone
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.problems import Problems
from sonoscene.survey.results import CALIBRATED, RELATIVE, Scale
from sonoscene.survey.takes import Take

MAX_DRIFT_DB = 0.5


def named_calibrator(options: SurveyOptions, takes: list[Take]) -> dict[Take, Tone]:
    if options.calibrator is None:
        return {}
    path = Path(options.calibrator)
    require(path.is_file(), f"{path}: no such file")
    own = (take for take in takes if any(map(path.samefile, take.paths)))
    take = next(own, None) or Take.of([path], options.layout, options.channels)
    if (tone := steady_tone(take)) is None:
        raise InputError(
            f"{path}: found no steady tone of 1 kHz or 250 Hz that fills a fifth of it; cut it "
            f"down to the tone, and to between 1 and {MAX_SECONDS} s"
        )
    require(tone.level < 0, f"{path}: the tone reaches full scale, so it may be clipped")
    return {take: tone}


def calibrate(
    takes: list[Take], options: SurveyOptions, problems: Problems, workers: int
) -> tuple[list[Take], Scale]:
    """The site's own takes, and their scale."""
    named = named_calibrator(options, takes)
    found, doubtful = find_calibrators([take for take in takes if take not in named], workers)
    calibrators = named | found
    site = [take for take in takes if take not in calibrators]
    require(site, f"{problems.folder}: holds no audio but the calibrator's")
    scale = Scale(options.full_scale_db, reference_gain(site, list(calibrators)))
    if options.calibrator_db is not None:
        require(
            calibrators, f"{problems.folder}: found no calibrator's file; name it with --calibrator"
        )
        take = next(iter(named or [t for t in found if scale.holds_for(t)] or found))
        require(
            scale.holds_for(take) or not scale.gain,
            f"{take.path}: was recorded at the gain {take.gain}, and the survey at {scale.gain}",
        )
        method = f"{take.path.name} is a calibrator's tone of {options.calibrator_db:g} dB"
        scale = Scale(options.calibrator_db - calibrators[take].level, scale.gain, method)
    for take in (take for take in takes if take in calibrators):
        problems.doubt(take.path, describe(calibrators[take], scale, options.calibrator_db))
    for take, tone in doubtful.items():
        problems.doubt(
            take.path,
            f"holds a steady tone of {tone.hz:.0f} Hz, which counts as the site's; if it is a "
            "calibrator's, put the word calibration in the file's name",
        )
    for take in (take for take in takes if scale.gain and not scale.holds_for(take)):
        problems.doubt(
            take.path,
            f"was recorded at the gain {take.gain}, and not at {scale.gain}, so its levels are "
            "not calibrated with the rest, and are left out of the totals",
        )
    return site, scale


def describe(tone: Tone, scale: Scale, stated_db: float | None) -> str:
    reading = f"{tone.level:.2f} {RELATIVE}"
    if scale.full_scale_db is not None:
        reading = f"{tone.level + scale.offset:.2f} {CALIBRATED} ({reading})"
    if stated_db is not None and abs(drift := tone.level + scale.offset - stated_db) > MAX_DRIFT_DB:
        reading += f", a drift of {drift:+.1f} dB"
    return f"is a calibrator's tone of {tone.hz:.0f} Hz, which reads {reading}; it is left out"


def reference_gain(takes: list[Take], calibrators: list[Take]) -> str:
    """The gain that the levels are for: a calibrator's if the survey has it, or else the first."""
    gains = [take.gain for take in takes if take.gain]
    calibrated = [take.gain for take in calibrators if take.gain in gains]
    return next(iter(calibrated + gains), "")
