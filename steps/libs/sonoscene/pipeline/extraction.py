"""From a data directory of audio to data directories of features, in parallel jobs."""

import glob
import heapq
import logging
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from sonoscene import config, registry
from sonoscene.audio.files import is_pipe, open_entry
from sonoscene.data import feature_store
from sonoscene.data.datadir import AudioEntry, DataDir, require_distinct
from sonoscene.data.feature_store import Index
from sonoscene.data.tables import grouped
from sonoscene.digests import FileDigests
from sonoscene.errors import InputError, error_context, require
from sonoscene.features.base import Feature
from sonoscene.ownership import claim
from sonoscene.pipeline import columns, jobs, streaming
from sonoscene.pipeline.columns import Part
from sonoscene.text import read_json
from sonoscene.writing import write_json

BATCH_SECONDS = 300
DIGESTS = Path(feature_store.FOLDER, "audio_digests.json")  # saves reading unchanged files again

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """Utterances of one recording, whose features share an archive."""

    where: str
    audio: AudioEntry
    spans: dict[str, tuple[float, float | None]]

    def files(self) -> list[Path]:
        entry = self.audio.entry
        if is_pipe(entry):
            return sorted(map(Path, named_in(entry)))
        require(os.path.isfile(entry), f"{self.where}: {entry}: no such file")
        return [Path(entry)]

    def identity(self, digests: FileDigests) -> object:
        entry, layout, channels = self.audio
        contents = [digests[path] for path in self.files()]
        # A suffix can state a layout, and a pipe's text says what becomes of its files.
        reading = entry if is_pipe(entry) else Path(entry).suffix.lower()
        return contents, reading, layout, channels, self.spans

    def cost(self, features: list[Feature]) -> float:
        """About how much work it is. Also refuses audio that the job would fail on."""
        if is_pipe(self.audio.entry):
            return BATCH_SECONDS * len(features)
        with error_context(self.where), open_entry(*self.audio) as source:
            for feature in features:
                streaming.require_channels(feature, source)
            samples = sum(len(source.span(*span)) for span in self.spans.values())
        return samples / source.rate * len(features)


class Task(NamedTuple):
    batch: Batch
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
        audio = data.audio_of(recording)
        spans: dict[int, dict[str, tuple[float, float | None]]] = {}
        for key in sorted(utterances, key=lambda key: segments[key].start):
            number = 0 if is_pipe(audio.entry) else int(segments[key].start // BATCH_SECONDS)
            spans.setdefault(number, {})[key] = segments[key][1:]
        for some in spans.values():
            yield Batch(data["wav.scp"].where(recording), audio, some)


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
        self.data, self.outputs, self.batches = data, outputs, list(batches(data))
        files = [path for batch in self.batches for path in batch.files()]
        files += [path for feature in outputs.values() for path in option_files(feature)]
        self.digests = FileDigests(files, known_digests(outputs), workers)
        sources = [batch.identity(self.digests) for batch in self.batches]
        self.archives: dict[Path, list[Path]] = {}
        for directory, feature in outputs.items():
            require_distinct(directory, data)
            named = [self.digests[path] for path in option_files(feature)]
            method = Part.current(feature).identity, named
            self.archives[directory] = [
                feature_store.archive_path(directory, method, source) for source in sources
            ]
        self.indexes: dict[Path, Index] = {}

    def index(self, archive: Path) -> Index:
        self.indexes[archive] = self.indexes.get(archive) or feature_store.read_index(archive)
        return self.indexes[archive]

    def tasks(self) -> Iterator[Task]:
        for batch, *archives in zip(self.batches, *self.archives.values()):
            wanted = zip(archives, self.outputs.values())
            if lacking := {path: feature for path, feature in wanted if not self.index(path)}:
                yield Task(batch, lacking)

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
            tracks = with_tracks(self.data, self.batches, list(indexes.values()))
            document = columns.to_document([Part.current(feature)])
            made[directory] = feature_store.with_features(tracks, directory, indexes, document)
        return made

    def run(self, launcher: jobs.Launcher, nj: int) -> dict[Path, DataDir]:
        """Bring each directory up to date."""
        with ExitStack() as claims:
            for directory in sorted(self.outputs):
                claims.enter_context(claim(directory, feature_store.NAMES))
                (directory / DIGESTS).parent.mkdir(exist_ok=True)
                write_json(directory / DIGESTS, self.digests.by_status)
            if tasks := list(self.tasks()):
                run_jobs(tasks, launcher, nj, next(iter(self.outputs)) / "log")
            made = self.results()
            for data in made.values():
                feature_store.publish(data)
        return made


def with_tracks(data: DataDir, batches: list[Batch], indexes: list[Index]) -> DataDir:
    """The data directory with an utterance for each track that the archives hold."""
    origins: dict[str, str] = {}
    for batch, index in zip(batches, indexes):
        for key in index:
            require(
                key not in origins, f"{data.path}: {key} is an utterance's id and a track's too"
            )
            origins[key] = key if key in batch.spans else key.rpartition("-")[0]
    if all(key == origin for key, origin in origins.items()):
        return data
    earlier = data.get("utt2uniq")
    joined = {key: earlier.get(origin, origin) for key, origin in origins.items()}
    return data.renamed(origins).changed({"utt2uniq": joined})


def share_out(tasks: list[Task], count: int) -> list[list[Task]]:
    """The longest task first, each to the job with the least work so far."""
    costs = [task.batch.cost(list(task.archives.values())) for task in tasks]
    shares: list[list[Task]] = [[] for _ in range(count)]
    loads = [(0.0, number) for number in range(count)]
    for cost, task in sorted(zip(costs, tasks), key=lambda pair: -pair[0]):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + cost, number))
        shares[number].append(task)
    return shares


def run_jobs(tasks: list[Task], launcher: jobs.Launcher, nj: int, folder: Path) -> None:
    features = list({feature: None for task in tasks for feature in task.archives.values()})
    described = columns.to_document(list(map(Part.current, features)))
    folder.mkdir(exist_ok=True)
    listed = []
    for number, share in enumerate(share_out(tasks, min(nj, len(tasks))), 1):
        path = folder / f"make_feats.{number}.json"
        planned = [
            [batch, {str(archive): features.index(feature) for archive, feature in own.items()}]
            for batch, own in share
        ]
        write_json(path, {"features": described, "tasks": planned})
        listed.append(jobs.step_job("make_feats_job.py", [path], path.with_suffix(".log")))
    names = dict.fromkeys(map(config.type_name, features))
    log.info("making %s features in %d job(s)", ", ".join(names), len(listed))
    awaited = [next(iter(task.archives)) for task in tasks]
    jobs.run(listed, launcher, "features", lambda: sum(map(Path.exists, awaited)) / len(awaited))


def run_plan(path: Path) -> None:
    """The work of one job."""
    plan = read_json(path)
    parts = columns.from_document(plan["features"], path)
    features = [part.feature for part in parts]
    for feature, _, version, _ in parts:
        name, unchanged = config.type_name(feature), registry.entry_of(feature).version == version
        require(unchanged, f"the plug-in {name} has changed since the run began; start it again")
    for (where, audio, spans), archives in plan["tasks"]:
        lacking = {Path(archive): features[number] for archive, number in archives.items()}
        run_task(Task(Batch(where, AudioEntry(*audio), spans), lacking))
        log.info("%d utterance(s) of %s", len(spans), Path(audio[0]).name)


def run_task(task: Task) -> None:
    batch, archives = task
    paths = {feature: path for path, feature in archives.items()}
    with error_context(batch.where), ExitStack() as stack:
        source = stack.enter_context(open_entry(*batch.audio))
        writers = {f: stack.enter_context(feature_store.write_archive(p)) for f, p in paths.items()}
        for utterance, span in batch.spans.items():
            made = streaming.extract(list(writers), source, source.span(*span))
            for feature, tracks in made.tracks.items():
                for name, track in tracks.items():
                    key = f"{utterance}-{name}" if name else utterance
                    writers[feature].write(key, feature.dim, *track)
    # Two conf files may describe the same features.
    if twins := {path: feature for path, feature in archives.items() if path != paths[feature]}:
        run_task(Task(batch, twins))
