"""What a recorder writes in a file's header: its time, serial number, gain and convention."""

import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

from sonoscene.audio.stamps import Stamp, find_stamp, to_stamp
from sonoscene.errors import require

Chunks = Mapping[bytes, bytes]

B_FORMAT_GUID = bytes.fromhex("2107d3118644c8c1ca000000")
CAF_LAYOUTS = {107: "fuma", 190: "ambix", 191: "n3d"}
TRACK_ORDERS = {"WYZX": "ambix", "WXYZ": "fuma"}
BEXT_ORIGINATOR, BEXT_TIME, BEXT_REFERENCE = slice(256, 288), slice(320, 338), slice(338, 346)
WAMD_SERIAL, WAMD_TIME = 2, 5
AUDIOMOTH_TIME = re.compile(
    r"Recorded at (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?P<fraction>\.\d+)? "
    r"(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4})(?: \((?P<zone>UTC[-+:\d]*)\))?"
)
AUDIOMOTH_GAINS = ("low", "low-medium", "medium", "medium-high", "high")  # its settings 0 to 4


class Metadata(NamedTuple):
    stamp: Stamp | None = None
    timecode: float = 0  # seconds, from a broadcast WAV's TimeReference
    originator: str = ""  # the model or program that wrote a broadcast WAV
    serial: str = ""
    gain: str = ""  # in the recorder's own words


def read_metadata(chunks: Chunks, comment: str, rate: int) -> Metadata:
    """From an AudioMoth's comment, GUANO, Wildlife Acoustics' wamd and broadcast WAV's bext."""
    guano = chunks.get(b"guan", b"").decode(errors="replace")
    wamd, bext = read_wamd(chunks.get(b"wamd", b"")), chunks.get(b"bext", b"")
    # The comment comes first, as it has the local zone where an AudioMoth's GUANO has UTC.
    stamps = [to_stamp(match.groupdict()) for match in AUDIOMOTH_TIME.finditer(comment)]
    for text in (
        first_match(r"^\s*Timestamp\s*:(.*)", guano),
        wamd.get(WAMD_TIME, ""),
        bext[BEXT_TIME].decode("latin-1"),
    ):
        stamps += (find_stamp(text) or ())[:1]
    serial = (
        first_match(r"by AudioMoth ([0-9A-F]{8,16})\b", comment)
        or first_match(r"^\s*Serial\s*:(.*)", guano)
        or wamd.get(WAMD_SERIAL, "")
    )
    return Metadata(
        stamp=next(filter(None, stamps), None),
        timecode=int.from_bytes(bext[BEXT_REFERENCE], "little") / rate,
        originator=bext[BEXT_ORIGINATOR].decode("latin-1").strip("\0 "),
        serial=serial,
        gain=read_gain(comment, guano),
    )


def first_match(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1].strip("\0\r ") if match else ""


def read_wamd(content: bytes) -> dict[int, str]:
    """Each field is a 16-bit number, a 32-bit length and that many bytes."""
    fields, position = {}, 0
    while position + 6 <= len(content):
        number, length = struct.unpack_from("<HI", content, position)
        position += 6 + length
        fields[number] = content[position - length : position].decode("latin-1").strip("\0 ")
    return fields


def read_gain(comment: str, guano: str) -> str:
    if named := first_match(r" at ([\w-]+) gain\b", comment):
        return named
    if setting := first_match(r"(?:gain setting|Settings: ?\d+ GAIN) ([0-4])", comment + guano):
        return AUDIOMOTH_GAINS[int(setting)]
    values = re.findall(r"(?i)gain[^:\n]{0,10}:\s*(-?\d+(?:\.\d+)?)", guano)  # one per channel
    return ", ".join(f"{float(value):g} dB" for value in values)


def may_be_triggered(stem: str, comment: str) -> bool:
    """Whether an AudioMoth may have left out the quiet stretches."""
    named = re.search(r"(\d{6}|^[0-9A-F]{8})T(?![A-Za-z0-9])", stem)
    return bool(named or re.search(r"AudioMoth.*(threshold|trigger)", comment))


def stated_layout(chunks: Chunks, suffix: str, tags: str) -> str | None:
    """The Ambisonic convention that a file of more than two channels declares, if any."""
    if suffix == ".amb" or chunks.get(b"fmt ", b"")[28:40] == B_FORMAT_GUID:
        return "fuma"
    if layout := CAF_LAYOUTS.get(int.from_bytes(chunks.get(b"chan", b"")[:2], "big")):
        return layout
    text = b" ".join(chunks.get(name, b"") for name in (b"bext", b"iXML")).decode("latin-1")
    text = f"{text} {tags}".upper()
    tracks = "".join(re.findall(r"(?:TRK\d=|<NAME>)([WXYZ]|FLU)\b", text))
    require(
        not re.search(r"MODE=AMBISONICS? A\b", text) and not tracks.startswith("FLU"),
        "states that it is A-format (raw capsules); convert it to AmbiX with the maker's software",
    )
    named = re.findall(r"MODE=(AMBIX|FUMA)", text) or re.findall(r"\b(AMBIX|FUMA|N3D)\b", text)
    return named[0].lower() if len(set(named)) == 1 else TRACK_ORDERS.get(tracks[:4])
