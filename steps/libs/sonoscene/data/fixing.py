"""Fixing a data directory in place, after a backup."""

import logging
import os
import shutil
from itertools import count
from pathlib import Path

from sonoscene.audio.files import is_pipe, open_raw
from sonoscene.data import archive, datadir, feature_store
from sonoscene.data.datadir import DataDir
from sonoscene.data.tables import read_table, usual_spellings
from sonoscene.data.validation import out_of_location_order
from sonoscene.errors import require
from sonoscene.writing import has_content, write_text

log = logging.getLogger(__name__)


def common_utterances(data: DataDir) -> DataDir:
    if "utt2spk" not in data.tables and (data.path / "spk2utt").exists():
        spk2utt = read_table(data.path / "spk2utt")
        data = data.changed(
            {"utt2spk": {u: spk for spk, own in spk2utt.items() for u in own.split()}}
        )
    if "utt2spk" not in data.tables:
        listed = data.get("segments") or data.get("feats.scp") or data["wav.scp"]
        log.info("there is no utt2spk, so each recording becomes a location")
        recordings = {key: text.split()[0] for key, text in data.get("segments").items() if text}
        data = data.changed({"utt2spk": {key: recordings.get(key, key) for key in listed}})
    lists = [set(table) for name, table in data.tables.items() if name in datadir.BY_UTTERANCE]
    kept = set.intersection(*lists)
    if "wav.scp" in data.tables:
        kept = {key for key in kept if data.segments[key].recording in data["wav.scp"]}
    require(kept, f"{data.path}: no utterance is in all of the lists, so nothing was changed")
    if dropped := sorted(set.union(*lists) - kept):
        log.info(
            "dropping %d utterance(s) that a list lacks: %s", len(dropped), " ".join(dropped[:5])
        )
    return data.subset(kept)


def in_location_order(data: DataDir) -> DataDir:
    fixed = data
    for joint in "-+!":  # the first that sorts before every character in the locations' names
        if out_of_location_order(fixed):
            fixed = data.renamed(
                {f"{spk}{joint}{key}": key for key, spk in data["utt2spk"].items()}
            )
    if fixed is not data:
        log.info("putting each utterance's location in front of its id")
    return fixed


def with_stated_ends(data: DataDir) -> DataDir:
    """Each end of -1 becomes the recording's length, from reco2dur or else from the audio."""
    segments = dict(data.get("segments"))
    for key in (key for key in segments if data.segments[key].end is None):
        recording, start, _, *channel = segments[key].split()
        if not (end := data.get("reco2dur").get(recording)):
            if "wav.scp" not in data.tables or is_pipe(data["wav.scp"][recording]):
                log.warning("%s keeps its end of -1, as reco2dur lacks %s", key, recording)
                continue
            with open_raw(Path(data["wav.scp"][recording])) as source:
                end = f"{source.seconds:.6f}"
        segments[key] = " ".join([recording, start, end, *channel])
    return data.changed({"segments": segments}) if segments else data


def found_again(entry: str, directory: Path) -> str:
    """An scp entry, pointed at this directory's own archive if it has been moved."""
    old = archive.path_of(entry)
    places = [
        directory.absolute() / folder / Path(old).name for folder in (feature_store.FOLDER, ".")
    ]
    new = next((place for place in [Path(old), *places] if os.path.isfile(place)), old)
    return f"{new}{entry[len(old) :]}"


def fix(directory: Path) -> None:
    data = in_location_order(common_utterances(DataDir.read_unchecked(directory)))
    data = with_stated_ends(data)
    usual = usual_spellings(data.get("utt2scene").values())
    tables = {"utt2scene": {key: usual[scene] for key, scene in data.get("utt2scene").items()}}
    for name in ("feats.scp", "vad.scp"):
        tables[name] = {key: found_again(entry, directory) for key, entry in data.get(name).items()}
    data = data.changed({name: table for name, table in tables.items() if table})
    data.validate()
    texts = {n: text for n, text in data.texts().items() if not has_content(directory / n, text)}
    if not texts:
        log.info("%s needs no fixing", directory)
        return
    names = (f".backup{number or ''}" for number in count())
    backup = next(directory / name for name in names if not (directory / name).exists())
    backup.mkdir()
    for name in datadir.NAMES:
        if (directory / name).exists():
            shutil.copy2(directory / name, backup)
    for name, text in texts.items():
        write_text(directory / name, text)
    log.info("rewrote %s; the old files are in %s", ", ".join(texts), backup)
