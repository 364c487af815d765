"""The full check of a data directory: Kaldi's rules, the audio's headers and the archives."""

from itertools import zip_longest
from pathlib import Path

from sonoscene import audio, duplicates, files
from sonoscene.datadir import DOCUMENTS, DataDir
from sonoscene.errors import InputError, naming, require
from sonoscene.feature_store import StoredFeatures
from sonoscene.tables import grouped


def check_form(data: DataDir) -> None:
    """Kaldi's tools need sorted lines, plain line ends, and a spk2utt that matches utt2spk."""
    for name, text in data.texts().items():
        path = data.path / name
        require(path.exists(), f"{path}: no such file{data.mend}")
        found = [] if name in DOCUMENTS else path.read_bytes().split(b"\n")
        wanted = [] if name in DOCUMENTS else text.encode().split(b"\n")
        for number, (line, expected) in enumerate(zip_longest(found, wanted), 1):
            if (
                line is None
                or expected is None
                or line.split() != expected.split()
                or b"\r" in line
            ):
                raise InputError(f"{path}:{number}: {fault(name, line)}{data.mend}")
    locations = data["utt2spk"]
    if key := out_of_location_order(data):
        raise InputError(
            f"{locations.where(key)}: sorted by utterance, the locations are not in order, as "
            f"Kaldi needs; ids should start with their location and a '-'{data.mend}"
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


def check_audio(sets: list[DataDir]) -> None:
    """Open every file, and look for the same audio in two folds or sets. Pipes are not run."""
    samples, sides, places = [], [], []
    for data in sets:
        entries, segments = data.get("wav.scp"), data.segments
        for recording, keys in grouped({k: s.recording for k, s in segments.items()}).items():
            if recording not in entries or audio.is_pipe(entries[recording]):
                continue
            layout, where = data.get("reco2layout").get(recording), entries.where(recording)
            with naming(where), audio.open_entry(entries[recording], layout) as source:
                if len(sets) > 1 or "utt2fold" in data.tables:
                    fold = data.get("utt2fold").get(keys[0])
                    samples.append(duplicates.sample(source))
                    sides.append(f"fold {fold}" if fold else str(data.path))
                    places.append(where)
            for key in keys:
                with naming(data.get("segments").where(key)):
                    source.span(*segments[key][1:])
    for one, other in duplicates.find(samples, sides):
        raise InputError(
            f"{places[other]}: the same audio is on both sides of a split: {samples[one].path} "
            f"({sides[one]}) and {samples[other].path} ({sides[other]}). Remove one, or give "
            "them one location"
        )


def check_audio_once(sets: list[DataDir], stamp: Path) -> None:
    """So that starting at a later stage cannot get round the check."""
    state = files.digest([[d.tables, files.identities(d.get("wav.scp").values())] for d in sets])
    if not files.holds(stamp, state):
        check_audio(sets)
        files.write_text(stamp, state)


def validate(paths: list[Path], with_audio: bool) -> list[DataDir]:
    sets = [DataDir.read(path) for path in paths]
    for data in sets:
        require(
            {"wav.scp", "feats.scp"} & set(data.tables), f"{data.path}: has no wav.scp or feats.scp"
        )
        check_form(data)
        if "feats.scp" in data.tables:
            features = StoredFeatures(data)
            for key in data.utterances:
                features.live(key)
    if with_audio:
        check_audio(sets)
    return sets
