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
from typing import Any, NamedTuple

from sonoscene import audio, config, feature_store, files, jobs, streaming
from sonoscene.columns import Part
from sonoscene.datadir import DataDir, require_distinct
from sonoscene.errors import naming, require
from sonoscene.features.base import Feature
from sonoscene.tables import grouped

BATCH_SECONDS = 300

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """Utterances of one recording, whose features share an archive."""

    where: str
    entry: str
    layout: str | None
    spans: dict[str, tuple[float, float | None]]

    def dependencies(self) -> object:
        if audio.is_pipe(self.entry):
            sources = [self.entry, files.identities(named_in(self.entry))]
        else:
            require(Path(self.entry).is_file(), f"{self.where}: {self.entry}: no such file")
            sources = [files.identity(Path(self.entry))]
        return sources, self.layout, self.spans

    def cost(self, features: list[Feature]) -> float:
        """About how much work it is. Also refuses audio that the job would fail on."""
        if audio.is_pipe(self.entry):
            return BATCH_SECONDS
        with naming(self.where), audio.open_entry(self.entry, self.layout) as source:
            for feature in features:
                streaming.check_usable(feature, source)
            return sum(len(source.span(*span)) for span in self.spans.values()) / source.rate


def named_in(command: str) -> Iterator[str]:
    """The files that a shell command names, by path, variable or pattern."""
    for word in re.findall(r"""(?:'[^']*'|"[^"]*"|\\.|[^\s|<>;()'"])+""", command):
        with suppress(ValueError):
            path = os.path.expanduser(os.path.expandvars("".join(shlex.split(word))))
            yield from filter(os.path.isfile, [path, *glob.glob(path), path.partition("=")[2]])


def batches(data: DataDir) -> Iterator[Batch]:
    entries, segments = data["wav.scp"], data.segments
    by_recording = grouped({key: segment.recording for key, segment in segments.items()})
    for recording, utterances in by_recording.items():
        entry, spans = entries[recording], dict[int, dict[str, tuple[float, float | None]]]()
        for key in sorted(utterances, key=lambda key: segments[key].start):
            number = 0 if audio.is_pipe(entry) else int(segments[key].start // BATCH_SECONDS)
            spans.setdefault(number, {})[key] = segments[key][1:]
        for some in spans.values():
            yield Batch(
                entries.where(recording), entry, data.get("reco2layout").get(recording), some
            )


def make_feats(data: DataDir, outputs: Mapping[Path, Feature], cmd: str | None, nj: int) -> None:
    """Bring each output directory up to date. Without a launcher, its archives must be already."""
    work = list(batches(data))
    sources = [batch.dependencies() for batch in work]
    archives = {}
    for directory, feature in outputs.items():
        require_distinct(directory, data)
        settings = config.to_settings(feature)
        code = [files.code_digest(name) for name in (type(feature).__module__, streaming.__name__)]
        method = settings, code, files.identities(v for v in settings.values() if "/" in str(v))
        archives[directory] = [feature_store.archive_path(directory, method, s) for s in sources]

    with ExitStack() as claims:
        for directory in sorted(outputs):
            claims.enter_context(files.claim(directory, feature_store.NAMES))
        contents = {path: feature_store.keys_in(path) for ark in archives.values() for path in ark}
        tasks = []
        for number, batch in enumerate(work):
            wanted = {
                archives[directory][number]: feature for directory, feature in outputs.items()
            }
            if lacking := {path: feature for path, feature in wanted.items() if not contents[path]}:
                require(
                    cmd is not None,
                    f"{next(iter(lacking)).parents[1]}: the features are missing, or older than "
                    "the audio or the conf file; run again with --stage 2",
                )
                tasks.append((batch.cost(list(lacking.values())), batch, lacking))
        if cmd is not None and tasks:
            run_jobs(tasks, cmd, nj, next(iter(outputs)) / "log")
        for directory, feature in outputs.items():
            own = {
                path: contents[path] or feature_store.keys_in(path) for path in archives[directory]
            }
            tracks = with_tracks(data, work, list(own.values()))
            feature_store.publish(tracks, [Part(feature, range(feature.dim))], own, directory)


def with_tracks(data: DataDir, work: list[Batch], contents: list[Any]) -> DataDir:
    """The data directory with an utterance for each track that the archives hold."""
    origins: dict[str, str] = {}
    for batch, keys in zip(work, contents):
        for key in keys:
            require(
                key not in origins, f"{data.path}: {key} is an utterance's id and a track's too"
            )
            origins[key] = key if key in batch.spans else key.rpartition("-")[0]
    if all(key == origin for key, origin in origins.items()):
        return data
    earlier = data.get("utt2uniq")
    joined = {key: earlier.get(origin, origin) for key, origin in origins.items()}
    return data.renamed(origins).changed({"utt2uniq": joined})


def run_jobs(
    tasks: list[tuple[float, Batch, dict[Path, Feature]]], cmd: str, nj: int, folder: Path
) -> None:
    types = list({feature: None for *_, lacking in tasks for feature in lacking.values()})
    plans: list[list[object]] = [[] for _ in range(min(nj, len(tasks)))]
    loads = [(0.0, number) for number in range(len(plans))]
    for cost, batch, lacking in sorted(tasks, key=lambda task: -task[0] * len(task[2])):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + cost * len(lacking), number))
        plans[number].append([batch, {str(ark): types.index(f) for ark, f in lacking.items()}])
    folder.mkdir(exist_ok=True)
    listed = []
    for number, plan in enumerate(plans, 1):
        path = folder / f"make_feats.{number}.json"
        files.write_json(path, {"features": list(map(config.to_settings, types)), "tasks": plan})
        listed.append(jobs.python_job("steps/make_feats_job.py", [path], path.with_suffix(".log")))
    names = dict.fromkeys(map(config.type_name, types))
    log.info("making %s features in %d job(s)", ", ".join(names), len(plans))
    last = [list(lacking)[0] for _, _, lacking in tasks]
    jobs.run(listed, cmd, nj, "features", lambda: sum(map(Path.exists, last)) / len(last))


def run_plan(path: Path) -> None:
    """The work of one job."""
    plan = files.read_json(path)
    types = [config.from_settings("features", settings, path) for settings in plan["features"]]
    for fields, outputs in plan["tasks"]:
        batch, features = Batch(*fields), [types[number] for number in outputs.values()]
        with naming(batch.where), ExitStack() as stack:
            source = stack.enter_context(audio.open_entry(batch.entry, batch.layout))
            writers = [stack.enter_context(feature_store.writing(Path(ark))) for ark in outputs]
            for utterance, span in batch.spans.items():
                made = streaming.extract(features, source, source.span(*span))
                for feature, writer, tracks in zip(features, writers, made):
                    for track, (blocks, live) in tracks.items():
                        key = f"{utterance}-{track}" if track else utterance
                        writer.write(key, feature.dim, blocks, live)
        log.info("%d utterance(s) of %s", len(batch.spans), Path(batch.entry).name)
