"""Dates, times and zones, as recorders write them in names and headers."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sonoscene.errors import InputError

DATE = r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_.:/]?(?P<month>\d\d)[-_.:/]?(?P<day>\d\d)"
SHORT_DATE = r"(?<!\d)(?P<year>[0-4]\d|70|80)(?P<month>\d\d)(?P<day>\d\d)"
MINUTES = r"(?P<hour>\d\d)[-_.:h]?(?P<minute>\d\d)"
SECONDS = MINUTES + r"[-_.:m]?(?P<second>\d\d)(?P<fraction>[.,]\d{1,9}|\d{6}|\d{3})?"
# Only offsets that zones have: "-0001" numbers a part.
OFFSET = r"(?!-0000)[+-](?:[01]\d:?(?:00|30|45)|\d:\d\d)(?!\d)|\+[01]\d$"
END = rf"(?!\d)(?:[ _]?(?P<half>[AaPp])[Mm]\b)?(?:[_(]?(?P<zone>Z(?![A-Za-z])|{OFFSET})\)?)?"
# What BirdNET-Pi and others put between the date and the time.
LABEL = r"(?P<label>\D{0,40}?|.{0,40}?[-_ ](?=\d\d:\d\d:))"
FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        DATE + LABEL + SECONDS + END,  # 20260501_060000, 2026-05-01-birdnet-06:00:00
        r"(?<=\d\.)" + SHORT_DATE + SECONDS + END,  # SoundTrap: 1234.260501060000
        DATE + r"[-_ T]?" + MINUTES + END,  # 20260501_0600
        SHORT_DATE + r"[-_ T]?(?=\d{6}(?!\d))" + SECONDS + END,  # 260501_060000
    )
]
FIELDS = ("year", "month", "day", "hour", "minute", "second")


class Stamp(NamedTuple):
    time: datetime  # with a zone if the recorder gave one
    resolution: int = 1  # seconds

    @property
    def clock_was_set(self) -> bool:
        """Clocks that have lost their battery start again in 1970, 1980 or 2000."""
        return self.time.year > 1990 and (self.time.year, self.time.month) != (2000, 1)

    def seconds(self, zone: tzinfo = UTC) -> float:
        """Since the epoch. `zone` is for a stamp without one."""
        return self.time.replace(tzinfo=self.time.tzinfo or zone).timestamp()


def find_stamp(text: str) -> tuple[Stamp, str, str] | None:
    """The first date and time in a text, and the text before and after the time."""
    for form in FORMS:
        for match in form.finditer(text):
            if stamp := to_stamp(match.groupdict()):
                label = re.sub(r"^[\W_T]*|[\W_]*$", "", match.groupdict().get("label") or "")
                return stamp, text[: match.start()] + label, text[match.end() :]
    return None


def to_stamp(fields: dict[str, str | None]) -> Stamp | None:
    """None for digits that are no date."""
    year, month, day, hour, minute, second = (int(fields.get(name) or 0) for name in FIELDS)
    if year < 100:
        year += 1900 if year >= 70 else 2000
    if half := fields.get("half"):
        hour = hour % 12 + (12 if half in "Pp" else 0)
    microseconds = int((fields.get("fraction") or "").lstrip(".,").ljust(6, "0")[:6])
    try:
        zone = parse_zone(fields["zone"]) if fields["zone"] else None
        time = datetime(year, month, day, hour, minute, second, microseconds, zone)
    except ValueError:
        return None
    return Stamp(time, 1 if fields.get("second") else 60)


def parse_zone(text: str) -> tzinfo:
    """A zone such as Europe/Berlin, UTC, UTC-3 or +10:00."""
    if text.upper() in ("Z", "UTC", "GMT"):
        return UTC
    try:
        if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?", text.upper()):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-size if offset[1] == "-" else size)
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{text!r} is no time zone such as Europe/Berlin or UTC-3") from None
