"""Kaldi's rules for the form of a data directory's lists."""

from itertools import zip_longest

from sonoscene.data.datadir import DOCUMENTS, DataDir
from sonoscene.errors import InputError, require


def validate_form(data: DataDir) -> None:
    """Kaldi's tools need sorted lines, plain line ends, and a spk2utt that matches utt2spk."""
    for name, text in data.texts().items():
        path = data.path / name
        require(path.exists(), f"{path}: no such file{data.how_to_fix}")
        if name in DOCUMENTS:
            continue
        pairs = zip_longest(path.read_bytes().split(b"\n"), text.encode().split(b"\n"))
        for number, (line, expected) in enumerate(pairs, 1):
            if None in (line, expected) or line.split() != expected.split() or b"\r" in line:
                raise InputError(f"{path}:{number}: {fault(name, line)}{data.how_to_fix}")
    if open_ended := [key for key in data.get("segments") if data.segments[key].end is None]:
        where = data["segments"].where(open_ended[0])
        raise InputError(f"{where}: Kaldi's validator refuses an end of -1{data.how_to_fix}")
    locations = data["utt2spk"]
    if key := out_of_location_order(data):
        raise InputError(
            f"{locations.where(key)}: sorted by utterance, the locations are not in order, as "
            f"Kaldi needs; ids should start with their location and a '-'{data.how_to_fix}"
        )


def fault(name: str, line: bytes | None) -> str:
    if line is None:
        return "the line before has no line end"
    if b"\r" in line or line.startswith(b"\xef\xbb\xbf"):
        return "has a Windows line end or byte-order mark"
    if name == "spk2utt":
        return "does not match utt2spk"
    return "is repeated or out of sorted order" if line.strip() else "is blank"


def out_of_location_order(data: DataDir) -> str | None:
    locations, keys = data["utt2spk"], data.utterances
    return next((b for a, b in zip(keys, keys[1:]) if locations[a] > locations[b]), None)
