"""From seconds into a survey to the time of day."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from sonoscene.errors import InputError

UNDATED = datetime(1900, 1, 1)  # the day of a start time that was given without one
HOUR, DAY = 3600, 86_400
EPOCH = datetime(1970, 1, 1)


class Clock(NamedTuple):
    start: datetime | None  # of the survey
    shown_zone: tzinfo | None = None  # the user's choice

    @property
    def is_dated(self) -> bool:
        return self.start is not None and self.start.year != UNDATED.year

    def at(self, seconds: float, recorders_zone: tzinfo | None = None) -> datetime | None:
        if self.start is None:
            return None
        start, later = self.start.replace(microsecond=0), timedelta(seconds=round(seconds))
        if start.tzinfo is None:
            return start + later
        # In UTC, as sums in a zone go by the wall clock.
        zone = self.shown_zone or recorders_zone or start.tzinfo
        return (start.astimezone(UTC) + later).astimezone(zone)


def parse_start_time(text: str) -> datetime:
    try:
        if hours := re.match(r"\d\d?:", text):
            return datetime.combine(
                UNDATED, time.fromisoformat("0" * (3 - hours.end()) + text), None
            )
        return datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"expected '2026-05-31 08:30:00' or '08:30', not {text!r}") from None


def parse_hour(text: str) -> float:
    """From 7, 7.5 or 07:30."""
    if found := re.fullmatch(r"(\d\d?(?:\.\d+)?)|(\d\d?):([0-5]\d)", text, re.ASCII):
        return float(found[1] or found[2]) + int(found[3] or 0) / 60
    raise InputError(f"expected an hour such as 7 or 07:30, not {text!r}")


def wall_seconds(moment: datetime) -> float:
    """What its clock shows, counted from 1970 in days of 24 hours."""
    return (moment.replace(tzinfo=None) - EPOCH).total_seconds()


def from_wall_seconds(seconds: float, near: datetime) -> datetime:
    """In the zone of a moment near to it."""
    return (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=near.tzinfo, fold=near.fold)


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    """A dated time that has no zone is taken to be in this one."""
    return moment if moment.tzinfo or moment.year == UNDATED.year else moment.replace(tzinfo=zone)


def format_time(moment: datetime | None) -> str:
    if moment is None:
        return ""
    return f"{moment:%H:%M:%S}" if moment.year == UNDATED.year else moment.isoformat(" ", "seconds")


def zone_name(moment: datetime | None) -> str:
    if moment is None:
        return ""
    return str(moment.tzinfo) if moment.tzinfo else "not stated"
