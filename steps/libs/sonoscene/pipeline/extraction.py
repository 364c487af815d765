"""From a data directory of audio to data directories of features, in parallel jobs."""

import glob
import heapq
import logging
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sonoscene import config
from sonoscene.audio.files import is_pipe, open_entry
from sonoscene.data import feature_store
from sonoscene.data.audio_checks import warn_of_overshoot
from sonoscene.data.datadir import AudioEntry, DataDir, require_distinct
from sonoscene.data.feature_store import Index
from sonoscene.data.tables import grouped
from sonoscene.digests import FileDigests
from sonoscene.errors import InputError, error_context, require
from sonoscene.features.base import Feature
from sonoscene.ownership import claim
from sonoscene.pipeline import columns, jobs, streaming
from sonoscene.pipeline.columns import Part
from sonoscene.pipeline.local_jobs import LocalLauncher
from sonoscene.text import read_json
from sonoscene.writing import write_json

BATCH_SECONDS = 300
MANY_BATCHES = 5000  # from which short recordings share an archive
PACK_BYTES = 2**26  # of audio, on average, that then share one
DIGESTS = Path(feature_store.FOLDER, "audio_digests.json")  # saves reading unchanged files again

log = logging.getLogger(__name__)


@dataclass
class Batch:
    """Some minutes of one recording's utterances."""

    where: str
    audio: AudioEntry
    spans: dict[str, tuple[float, float | None]]

    @cached_property
    def files(self) -> list[Path]:
        entry = self.audio.entry
        if is_pipe(entry):
            return sorted(map(Path, named_in(entry)))
        require(os.path.isfile(entry), f"{self.where}: {entry}: no such file")
        return [Path(entry)]

    def identity(self, digests: FileDigests) -> object:
        entry, layout, channels = self.audio
        contents = [digests[path] for path in self.files]
        # A suffix can state a layout, and a pipe's text says what becomes of its files.
        reading = entry if is_pipe(entry) else self.files[0].suffix.lower()
        return contents, reading, layout, channels, self.spans

    def cost(self, features: list[Feature]) -> float:
        """About how much work it is. Also refuses audio that the job would fail on."""
        if is_pipe(self.audio.entry):
            return BATCH_SECONDS * len(features)
        with error_context(self.where), open_entry(*self.audio) as source:
            for feature in features:
                streaming.require_channels(feature, source)
            samples = sum(len(source.span(*span)) for span in self.spans.values())
            warn_of_overshoot(source, self.spans)
        return samples / source.rate * len(features)


class Task(NamedTuple):
    batches: list[Batch]  # that share an archive
    archives: dict[Path, Feature]  # that it lacks


def named_in(command: str) -> Iterator[str]:
    """The files that a shell command names, by path, variable or pattern."""
    for word in re.findall(r"""(?:'[^']*'|"[^"]*"|\\.|[^\s|<>;()'"])+""", command):
        with suppress(ValueError):
            path = os.path.expanduser(os.path.expandvars("".join(shlex.split(word))))
            yield from filter(os.path.isfile, [path, *glob.glob(path), path.partition("=")[2]])


def option_files(feature: Feature) -> list[Path]:
    """The files that a type's options name, and those in the folders that they name."""
    values = map(str, config.to_settings(feature).values())
    paths = [Path(value) for value in values if "/" in value and os.path.exists(value)]
    inside = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    return sorted(filter(Path.is_file, inside))


def batches(data: DataDir) -> Iterator[Batch]:
    segments = data.segments
    by_recording = grouped({key: segment.recording for key, segment in segments.items()})
    for recording, utterances in by_recording.items():
        own: dict[tuple[str, int], Batch] = {}
        for key in sorted(utterances, key=lambda key: segments[key].start):
            audio = data.audio_of(key)
            number = 0 if is_pipe(audio.entry) else int(segments[key].start // BATCH_SECONDS)
            if (place := (str(audio.channels), number)) not in own:
                own[place] = Batch(data["wav.scp"].where(recording), audio, {})
            own[place].spans[key] = segments[key][1:]
        yield from own.values()


def packs_of(batches: list[Batch], digests: FileDigests) -> Iterator[list[Batch]]:
    """The batches of each archive.

    A pack ends where a file's digest says so. Changing or adding a file thus leaves the other
    packs as they are.
    """
    pack = []
    for batch in batches:
        pack.append(batch)
        shared = len(batches) >= MANY_BATCHES and not is_pipe(batch.audio.entry)
        path = batch.files[0] if shared else None
        if path is None or int(digests[path], 16) % PACK_BYTES < digests.sizes[path]:
            yield pack
            pack = []
    if pack:
        yield pack


def known_digests(outputs: Mapping[Path, Feature]) -> dict[str, str]:
    """What these directories, and those beside them, have learnt of the files' contents."""
    known: dict[str, str] = {}
    for parent in {directory.absolute().parent for directory in outputs}:
        for path in parent.glob(f"*/{DIGESTS}"):
            with suppress(InputError, OSError):
                known |= read_json(path)
    return known


class Extraction:
    """The archives that some feature directories should hold, and those that they do."""

    def __init__(self, data: DataDir, outputs: Mapping[Path, Feature], workers: int) -> None:
        self.data, self.outputs, listed = data, outputs, list(batches(data))
        files = [path for batch in listed for path in batch.files]
        files += [path for feature in outputs.values() for path in option_files(feature)]
        self.digests = FileDigests(files, known_digests(outputs), workers)
        self.packs = list(packs_of(listed, self.digests))
        sources = [[batch.identity(self.digests) for batch in pack] for pack in self.packs]
        self.archives: dict[Path, list[Path]] = {}
        for directory, feature in outputs.items():
            require_distinct(directory, data)
            named = [self.digests[path] for path in option_files(feature)]
            method = Part.current(feature).identity, named
            self.archives[directory] = [
                feature_store.archive_path(directory, method, *source) for source in sources
            ]
        self.indexes: dict[Path, Index] = {}

    def index(self, archive: Path) -> Index:
        self.indexes[archive] = self.indexes.get(archive) or feature_store.read_index(archive)
        return self.indexes[archive]

    def tasks(self) -> Iterator[Task]:
        for pack, *archives in zip(self.packs, *self.archives.values()):
            wanted = zip(archives, self.outputs.values())
            if lacking := {path: feature for path, feature in wanted if not self.index(path)}:
                yield Task(pack, lacking)

    def results(self) -> dict[Path, DataDir]:
        """The lists of each directory. All archives must be there. Nothing is written."""
        for task in self.tasks():
            raise InputError(
                f"{next(iter(task.archives)).parents[1]}: the features are missing, or older than "
                "the audio or the conf file; run again with --stage 2",
            )
        made = {}
        for directory, feature in self.outputs.items():
            indexes = {path: self.index(path) for path in self.archives[directory]}
            tracks = with_tracks(self.data, self.packs, list(indexes.values()))
            document = columns.to_document([Part.current(feature)])
            made[directory] = feature_store.with_features(tracks, directory, indexes, document)
        return made

    def run(self, launcher: jobs.Launcher, nj: int, device: str = "auto") -> dict[Path, DataDir]:
        """Bring each directory up to date."""
        with ExitStack() as claims:
            for directory in sorted(self.outputs):
                claims.enter_context(claim(directory, feature_store.NAMES))
                (directory / DIGESTS).parent.mkdir(exist_ok=True)
                write_json(directory / DIGESTS, self.digests.by_status)
            if tasks := list(self.tasks()):
                run_jobs(tasks, launcher, nj, device, next(iter(self.outputs)) / "log")
            made = self.results()
            for data in made.values():
                feature_store.publish(data)
        return made


def with_tracks(data: DataDir, packs: list[list[Batch]], indexes: list[Index]) -> DataDir:
    """The data directory with an utterance for each track that the archives hold."""
    origins: dict[str, str] = {}
    for pack, index in zip(packs, indexes):
        utterances = {key for batch in pack for key in batch.spans}
        if twice := origins.keys() & index.keys():
            raise InputError(f"{data.path}: {min(twice)} is an utterance's id and a track's too")
        origins |= {key: key if key in utterances else key.rpartition("-")[0] for key in index}
    if all(key == origin for key, origin in origins.items()):
        return data
    earlier = data.get("utt2uniq")
    joined = {key: earlier.get(origin, origin) for key, origin in origins.items()}
    return data.renamed(origins).changed({"utt2uniq": joined})


def share_out(tasks: list[Task], count: int) -> list[list[Task]]:
    """The longest task first, each to the job with the least work so far."""
    costs = [len(own) * own[0].cost(list(archives.values())) for own, archives in tasks]
    shares: list[list[Task]] = [[] for _ in range(count)]
    loads = [(0.0, number) for number in range(count)]
    for cost, task in sorted(zip(costs, tasks), key=lambda pair: -pair[0]):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + cost, number))
        shares[number].append(task)
    return shares


def run_jobs(
    tasks: list[Task], launcher: jobs.Launcher, nj: int, device: str, folder: Path
) -> None:
    features = list({feature: None for task in tasks for feature in task.archives.values()})
    described = columns.to_document(list(map(Part.current, features)))
    folder.mkdir(exist_ok=True)
    if isinstance(launcher, LocalLauncher):
        nj = launcher.jobs_worth_making(nj)
    listed = []
    for number, share in enumerate(share_out(tasks, min(nj, len(tasks))), 1):
        path = folder / f"make_feats.{number}.json"
        planned = [
            [
                [[batch.where, batch.audio, batch.spans] for batch in pack],
                {str(archive): features.index(feature) for archive, feature in own.items()},
            ]
            for pack, own in share
        ]
        write_json(path, {"features": described, "device": device, "tasks": planned})
        listed.append(jobs.step_job("make_feats_job.py", [path], path.with_suffix(".log")))
    names = dict.fromkeys(map(config.type_name, features))
    log.info("making %s features in %d job(s)", ", ".join(names), len(listed))
    awaited = [next(iter(task.archives)) for task in tasks]
    jobs.run(listed, launcher, "features", lambda: sum(map(Path.exists, awaited)) / len(awaited))
