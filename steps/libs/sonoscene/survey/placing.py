"""Placing a site's takes in time: by their stamps, or else in the order of their names."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from sonoscene.audio.origins import CLOCK_ERROR_SECONDS, DAY, grouped_by
from sonoscene.errors import InputError, require
from sonoscene.survey.problems import Problems
from sonoscene.survey.takes import Take, name_order

BY_STAMPS, BY_NAMES, ONE_FILE = "time stamps", "joined in name order", "one file"
CLOCK_DRIFT = 1e-4  # between the clock and the sample rate
MAX_LIKELY_GAP = 366 * DAY
ONE_AT_A_TIME = "survey one recorder's files at a time, each from a folder of its own"


class Placement(NamedTuple):
    starts: dict[Take, float]  # seconds into the survey, rising
    start_time: datetime | None
    timing: str  # how the starts are known


def assumed_zone(takes: Sequence[Take], given: tzinfo | None) -> tzinfo | None:
    """For the stamps that have none."""
    stated = (take.origin.stamp.time.tzinfo for take in takes if take.origin.stamp)
    return given or next(filter(None, stated), None)


def in_order(takes: Sequence[Take], zone: tzinfo | None) -> list[Take]:
    """By true time. Takes without a stamp come first, by name."""

    def order(take: Take) -> tuple[float, list[str]]:
        stamp = take.origin.stamp
        return stamp.seconds(zone or UTC) if stamp else float("-inf"), name_order(take.path)

    return sorted(takes, key=order)


def place(
    takes: list[Take], unusable: Sequence[Path], zone: tzinfo | None, problems: Problems
) -> Placement:
    """`takes` are in order. What cannot be placed is left out, and goes to `problems`."""
    stamps = {take: take.origin.stamp for take in takes if take.origin.stamp}
    if not stamps:
        return join_by_name(takes, unusable, problems)
    any_set = any(stamp.clock_was_set for stamp in stamps.values())
    times = {}
    for take in takes:
        stamp = stamps.get(take)
        if stamp is None:
            problems.fail(
                take.path,
                "has no time stamp, though others do, so it is left out; put its time in its name "
                "as YYYYMMDD_HHMMSS",
            )
        elif any_set and not stamp.clock_was_set:
            cause = f"is dated {stamp.time:%Y-%m-%d}, when the recorder's clock was not set"
            problems.fail(take.path, f"{cause}, so it is left out")
        else:
            times[take] = stamp.seconds(zone or UTC)
    require_one_recorder(times, problems)
    first = next(iter(times))
    start_time = stamps[first].time if any_set else None
    if not any_set:
        problems.doubt(
            first.path,
            f"is dated {stamps[first].time:%Y-%m-%d}, so the recorder's clock was not set and the "
            "time of day is unknown; give --start-time",
        )
    return Placement(follow_stamps(times, problems), start_time, BY_STAMPS)


def join_by_name(takes: list[Take], unusable: Sequence[Path], problems: Problems) -> Placement:
    by_path = {take.path: take for take in takes}
    usual_seconds = median(take.source.seconds for take in takes)
    paths = sorted([*by_path, *unusable], key=name_order)
    starts, end = {}, 0.0
    for path in paths:
        if path in by_path:
            starts[by_path[path]] = end
        elif len(starts) < len(takes):
            problems.doubt(path, f"is taken to be {usual_seconds:.0f} s long, like the other files")
        end += by_path[path].source.seconds if path in by_path else usual_seconds
    if len(takes) == 1:
        return Placement(starts, None, ONE_FILE)
    problems.doubt(
        problems.folder, f"the files have no time stamps of their own, and were {BY_NAMES}"
    )
    return Placement(starts, None, BY_NAMES)


def require_one_recorder(times: dict[Take, float], problems: Problems) -> None:
    """Refuse two serial numbers, and two series that differ in name or take turns."""
    serials = {take.origin.serial: take for take in reversed(times) if take.origin.serial}
    named = [f"{serial} ({problems.name(take.path)})" for serial, take in sorted(serials.items())]
    require(
        len(serials) < 2,
        f"{problems.folder}: holds files of {len(serials)} recorders, {', '.join(named[:5])}; "
        + ONE_AT_A_TIME,
    )
    groups = grouped_by((take.origin for take in times), lambda origin: origin.recorder)
    starts = {take.origin: time for take, time in times.items()}
    series = [files for files in groups if len(files) > 1]
    for one, other in pairwise(series):
        paths = one[0].path, other[0].path
        if starts[other[0]] < starts[one[-1]]:
            raise two_recorders(*paths, "their series take turns", problems)
        if one[0].name.stamp and one[0].name.prefix != other[0].name.prefix:
            raise two_recorders(*paths, "their series have different names", problems)
        problems.doubt(paths[1], f"is taken to be from the recorder of {problems.name(paths[0])}")


def two_recorders(one: Path, other: Path, sign: str, problems: Problems) -> InputError:
    return InputError(
        f"{problems.folder}: {problems.name(one)} and {problems.name(other)} are from two "
        f"recorders, as {sign}; {ONE_AT_A_TIME}"
    )


def follow_stamps(times: dict[Take, float], problems: Problems) -> dict[Take, float]:
    """Each take's start. One that begins a little early follows on from the one before."""
    previous, *rest = times
    origin, starts = times[previous], {previous: 0.0}
    for take in rest:
        start, end = times[take], starts[previous] + previous.source.seconds
        together, related = (
            start == times[previous],
            take.origin.recorder == previous.origin.recorder,
        )
        # Counted from where the last take was placed, so that small overlaps cannot add up.
        overlap = end - (start - origin)
        allowed = tolerance(take) + CLOCK_DRIFT * end
        if not related:
            allowed = min(allowed, previous.source.seconds / 2)
        next_part = together and take.origin.take == previous.origin.take  # may share its stamp
        if not next_part and (together or overlap > allowed):
            sign = f"by the time stamps, {take.path.name} begins {overlap:.0f} s before "
            sign += f"{previous.path.name} ends"
            if not related:
                raise two_recorders(previous.path, take.path, sign, problems)
            problems.fail(take.path, f"is left out: {sign}")
            continue
        if -overlap > MAX_LIKELY_GAP:
            problems.doubt(
                take.path, "begins over a year after the last; are the dates year first?"
            )
        starts[take] = max(start - origin, end)
        previous = take
    return starts


def tolerance(take: Take) -> float:
    return CLOCK_ERROR_SECONDS + (take.origin.stamp.resolution if take.origin.stamp else 0)
