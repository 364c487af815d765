"""Kaldi data directories, in which the speaker is the recording location."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from sonoscene.audio.sources import ChannelNumbers, parse_channels
from sonoscene.data.tables import Table, format_table, grouped, read_table, usual_spellings
from sonoscene.errors import InputError, error_context, require
from sonoscene.ownership import claim, owned_files
from sonoscene.text import json_text, read_json
from sonoscene.writing import write_together

KALDI_ONLY = ("text", "utt2dur", "utt2lang", "utt2num_frames")  # carried along, never used
BY_UTTERANCE = (
    *KALDI_ONLY,
    "segments",
    "feats.scp",
    "vad.scp",
    "utt2scene",
    "utt2fold",
    "utt2info",
    "utt2time",
    "utt2uniq",
    "utt2spk",
)
BY_RECORDING = ("wav.scp", "reco2layout", "reco2channels", "reco2dur")
SPARSE = ("reco2layout", "reco2channels")  # need not list every recording
TABLES = (*BY_RECORDING, *BY_UTTERANCE)
DOCUMENTS = ("feats.json", "corpus.json")
NAMES = (*DOCUMENTS, "spk2utt", *TABLES)
OF_FEATURES = ("feats.scp", "vad.scp", "utt2num_frames", "feats.json")
DEVELOPMENT = "all"  # the set that models learn from
EVALUATION = "eval"  # a held-out set, which the final model decodes
NO_SCENE = "(silence)"  # the prediction for audio that is all digital silence
UNKNOWN = "(unknown)"  # and for a sound unlike all that a model learnt
VALUE_PATTERNS = {"utt2spk": r"\S+", "utt2uniq": r"\S+", "utt2fold": r"[0-9]{1,4}", "text": ".*"}


class AudioEntry(NamedTuple):
    """The arguments of `open_entry`."""

    entry: str
    layout: str | None
    channels: ChannelNumbers | None


class Segment(NamedTuple):
    recording: str
    start: float = 0
    end: float | None = None  # the end of the recording


def parse_segment(text: str, where: str) -> Segment:
    try:
        recording, start, end, *channel = text.split()
        segment = Segment(recording, float(start), None if float(end) == -1 else float(end))
        is_in_order = 0 <= segment.start < (math.inf if segment.end is None else segment.end)
        if is_in_order and re.fullmatch(r"[0-9]{0,2}", " ".join(channel)):
            return segment
    except ValueError:
        pass
    raise InputError(f"{where}: expected utterance, recording, start and a later end, in seconds")


@dataclass
class DataDir:
    path: Path
    tables: dict[str, Table]
    documents: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read_unchecked(cls, path: Path) -> Self:
        require(path.is_dir(), f"{path}: no such data directory")
        require(
            (path / "utt2spk").exists() or "utt2spk" not in owned_files(path),
            f"{path}: the step that makes it has not finished; run that again",
        )
        tables = {name: read_table(path / name) for name in TABLES if (path / name).exists()}
        present = [name for name in DOCUMENTS if (path / name).exists()]
        return cls(path, tables, {name: read_json(path / name) for name in present})

    @classmethod
    def read(cls, path: Path) -> Self:
        data = cls.read_unchecked(path)
        data.validate()
        return data

    def __getitem__(self, name: str) -> Table:
        if name not in self.tables:
            hints = {"feats.scp": "; make features with steps/make_feats.py"}
            hints["utt2spk"] = self.how_to_fix
            raise InputError(f"{self.path / name}: no such file{hints.get(name, '')}")
        return self.tables[name]

    def get(self, name: str) -> Table:
        """A table that may be absent, and is then empty."""
        return self.tables[name] if name in self.tables else Table(self.path / name)

    @property
    def how_to_fix(self) -> str:
        return f"; to fix it, run: utils/fix_data_dir.py {shlex.quote(str(self.path))}"

    @property
    def corpus(self) -> dict[str, Any]:
        return self.documents.get("corpus.json", {})

    @cached_property
    def utterances(self) -> list[str]:
        return sorted(self["utt2spk"])

    @cached_property
    def segments(self) -> dict[str, Segment]:
        if "segments" not in self.tables:
            return {utterance: Segment(utterance) for utterance in self.utterances}
        table = self["segments"]
        return {key: parse_segment(text, table.where(key)) for key, text in table.items()}

    @cached_property
    def first_tracks(self) -> dict[str, str]:
        """Each utterance that decoding names -> the key under which the lists have it."""
        origins = self.get("utt2uniq")
        return {origins.get(key, key): key for key in reversed(self.utterances)}

    def audio_of(self, utterance: str) -> AudioEntry:
        """A segment's own channel, counted from 0 as Kaldi does, takes the place of any others."""
        recording, picks = self.segments[utterance].recording, self.get("reco2channels")
        if channel := self.get("segments").get(utterance, "").split()[3:]:
            return AudioEntry(self["wav.scp"][recording], None, (int(channel[0]) + 1,))
        with error_context(picks.where(recording)):
            channels = parse_channels(picks[recording]) if recording in picks else None
        return AudioEntry(
            self["wav.scp"][recording], self.get("reco2layout").get(recording), channels
        )

    @property
    def folds(self) -> dict[str, list[str]]:
        """The utterances that each fold tests."""
        return dict(sorted(grouped(self.get("utt2fold")).items(), key=lambda fold: int(fold[0])))

    def validate(self) -> None:
        """Refuse lists that disagree or that would let a test location into training."""
        locations = self["utt2spk"]
        require(locations, f"{locations.path}: holds no utterances")
        for name, table in self.tables.items():
            pattern = re.compile(VALUE_PATTERNS.get(name, ".+"))
            for key, value in table.items():
                if not pattern.fullmatch(value):
                    wanted = {"utt2fold": "a number"}.get(name, "one word" if value else "a value")
                    raise InputError(f"{table.where(key)}: expected {wanted} after {key}")
            if name in BY_UTTERANCE:
                self.require_listed(table, {key: key for key in table}, locations)
                self.require_listed(locations, {key: key for key in locations}, table)
        if "wav.scp" in self.tables:
            self.validate_recordings()
        self.require_agreement("utt2fold", locations, "location")
        for name in ("utt2fold", "utt2scene"):
            self.require_agreement(name, self.get("utt2uniq"), "utterance")
        self.validate_scenes()

    def validate_recordings(self) -> None:
        entries, utterances = self["wav.scp"], self.get("segments") or self["utt2spk"]
        recordings = {key: segment.recording for key, segment in self.segments.items()}
        self.require_listed(utterances, recordings, entries)
        for table in map(self.get, SPARSE):
            self.require_listed(table, {key: key for key in table}, entries)
        used = Table(utterances.path, dict.fromkeys(recordings.values(), ""))
        self.require_listed(entries, {key: key for key in entries}, used)
        self.require_agreement("utt2fold", recordings, "recording")

    def require_listed(self, source: Table, ids: Mapping[str, str], target: Table) -> None:
        for key, wanted in ids.items():
            if wanted not in target:
                raise InputError(
                    f"{source.where(key)}: {wanted} is not in {target.path}{self.how_to_fix}"
                )

    def require_agreement(self, name: str, groups: Mapping[str, str], noun: str) -> None:
        table, first = self.get(name), dict[str, str]()
        for key in table if groups else ():
            other = first.setdefault(groups[key], key)
            if table[other] != table[key]:
                raise InputError(
                    f"{table.where(key)}: {noun} {groups[key]} is in two {name[4:]}s, "
                    f"{table[other]} ({other}) and {table[key]} ({key})"
                )

    def validate_scenes(self) -> None:
        scenes = self.get("utt2scene")
        usual = usual_spellings(scenes.values())
        for key, scene in scenes.items():
            if scene != usual[scene]:
                raise InputError(
                    f"{scenes.where(key)}: {scene!r} differs from {usual[scene]!r} only in case "
                    f"or spacing{self.how_to_fix}"
                )
            if scene in (NO_SCENE, UNKNOWN) or "\t" in scene:
                raise InputError(f"{scenes.where(key)}: a scene cannot be called {scene!r}")

    def changed(self, tables: Mapping[str, Mapping[str, str]], without: Iterable[str] = ()) -> Self:
        """A copy without some files, and with other tables."""
        gone = set(without)
        kept = {name: table for name, table in self.tables.items() if name not in gone}
        kept |= {name: Table(self.path / name, table) for name, table in tables.items()}
        return type(self)(
            self.path, kept, {k: v for k, v in self.documents.items() if k not in gone}
        )

    def moved_to(self, path: Path) -> Self:
        """A copy that belongs in another directory. Nothing is written."""
        return type(self)(path, dict(self.tables), dict(self.documents))

    def renamed(self, old_names: Mapping[str, str]) -> Self:
        """A copy with the utterances that `old_names` lists, under their new ids."""
        recordings = old_names
        if "segments" in self.tables:
            recordings = {name: name for name in (self.segments[o][0] for o in old_names.values())}
        tables = {}
        for name, table in self.tables.items():
            names = recordings if name in BY_RECORDING else old_names
            tables[name] = {new: table[old] for new, old in names.items() if old in table}
        return self.changed(tables)

    def without_features(self) -> Self:
        """The lists from which the features were made."""
        return self.renamed(self.first_tracks).changed({}, without=[*OF_FEATURES, "utt2uniq"])

    def subset(self, utterances: Iterable[str]) -> Self:
        return self.renamed({utterance: utterance for utterance in utterances})

    def texts(self) -> dict[str, str]:
        """What each file should hold."""
        spk2utt = {spk: " ".join(utts) for spk, utts in grouped(self["utt2spk"]).items()}
        texts = {name: json_text(content) for name, content in self.documents.items()}
        texts["spk2utt"] = format_table(spk2utt)
        return texts | {name: format_table(self.tables[name]) for name in TABLES if self.get(name)}

    def write(self, path: Path) -> None:
        with claim(path, NAMES):
            self.write_claimed(path)

    def write_claimed(self, path: Path) -> None:
        # Nothing reads a directory without utt2spk, which is written last.
        write_together(path, dict.fromkeys(NAMES) | self.texts())


def require_distinct(output: Path, *inputs: DataDir) -> None:
    for data in inputs:
        require(
            output.resolve() != data.path.resolve(),
            f"{output} is an input too; the output must be another directory",
        )
