"""What a file's name says: its time, its recorder, and which track or part of a take it is."""

import re
from typing import NamedTuple

from sonoscene.audio.stamps import Stamp, find_stamp

CLIP_SECONDS = (10, 15, 20, 30, 60, 120, 300, 600)  # as in "a001_30_60"
# Parts follow one another. A plain "-01" numbers locations instead.
PART_MARKS = (
    r"(?:(?:^|[-_ .(]+)(?:part|pt|split|chunk|seg|segment)|(?-i:Part))[-_ .]?\d+"
    r"(?:[-_ ]?of[-_ ]?\d+)?\)?$",
    r"(?<=[-_]t\d{3})_\d{3,4}$",
    r"(?<=^zoom\d{4})[-_]\d+$",
    r"(?<=\d{6}[-_T]\d{6})(?:_\d{3,4}|-(?!\d\d(?:00|30|45))\d{3,4})$",  # but not a zone's -0300
    r"(?<=^\d{6}_\d{3})[-_]\d{3,4}$",
)
# Tracks run side by side. A part's number may follow the mark.
TRACK_MARKS = (
    r"[-_. ](?:l|r|left|right|mix|ch(?:an|annel)?[-_]?\d\d?)$",
    r"(?<=\d)_(?:tr\d+(?:_\d\d?(?!\d))?|tr(?:lr|mic|l|r)|lr|bu|ms|xy)(?=(?:[-_]\d+)?$)",  # Zoom
    r"(?<=\d{3})(?:ms|xy)$",  # Zoom's SR001MS
    r"(?<=\d{4})s(?:12|34|[1-4])$",  # Tascam's 0001S12
    r"(?<=0\d{3})_[1-8]-[2-8]$|(?<=(?<!\d)0\d{3})_[1-8]$",  # Tascam's 0001_1-2 and 0001_1
    r"(?:(?<=[-_]t\d{3})|(?<=^\d{6}_\d{3}))_\d\d?$",
)
# Of Song Meters, Swifts, AudioMoths and SoundTraps, in front of the time.
SERIAL = re.compile(
    r"(?<![A-Z0-9])(?:S4[AUZ]\d{5}|SM[A-Z]\d{5}|2[A-Z]{2}\d{5}|SWIFT\w*?\d+|[0-9A-F]{16})"
    r"(?![A-Z0-9])|^\d{3,10}(?=\.$)"
)


class FileName(NamedTuple):
    take: str  # the name without its marks
    track: str
    part: str
    stamp: Stamp | None
    prefix: str  # what comes before the time, or else the name without its numbers
    suffix: str  # the letters after it
    serial: str


def parse_name(stem: str) -> FileName:
    take, part = split_mark(stem, PART_MARKS)
    for mark in TRACK_MARKS:
        if match := re.search(mark, take, re.IGNORECASE):
            track, part = match[0], take[match.end() :] + part
            take, earlier_part = split_mark(take[: match.start()], PART_MARKS)
            part = earlier_part + part
            break
    else:
        track = ""
    times = re.fullmatch(r"(.+)_(\d{1,5})_(\d{1,5})", take)
    if times and int(times[3]) - int(times[2]) in CLIP_SECONDS:
        take, part = times[1], take.removeprefix(times[1]) + part
    stamp, prefix, suffix = find_stamp(take) or (None, re.sub(r"\d+", "", take), "")
    serial = SERIAL.search((prefix if stamp else take).upper())
    letters = "".join(filter(str.isalpha, suffix))
    return FileName(take, track, part, stamp, prefix, letters, serial[0] if serial else "")


def split_mark(stem: str, marks: tuple[str, ...]) -> tuple[str, str]:
    for mark in marks:
        if match := re.search(mark, stem, re.IGNORECASE):
            return stem[: match.start()], match[0]
    return stem, ""
