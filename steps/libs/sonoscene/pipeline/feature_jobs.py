"""The work of one feature job: from the plan that `extraction` wrote to archives."""

import logging
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path

from sonoscene import config, registry
from sonoscene.audio.files import open_entry
from sonoscene.data import feature_store
from sonoscene.data.audio_checks import warn_of_overshoot
from sonoscene.data.datadir import AudioEntry
from sonoscene.errors import error_context, require
from sonoscene.features.base import Feature, Pooled
from sonoscene.pipeline import columns, streaming
from sonoscene.pipeline.extraction import Batch, Task
from sonoscene.pipeline.pooling import Describer
from sonoscene.text import read_json

log = logging.getLogger(__name__)


def run_plan(path: Path) -> None:
    plan = read_json(path)
    parts = columns.from_document(plan["features"], path)
    features = [part.feature for part in parts]
    for feature, _, version, _ in parts:
        name, unchanged = config.type_name(feature), registry.entry_of(feature).version == version
        require(unchanged, f"the plug-in {name} has changed since the run began; start it again")
    tasks: list[Task] = []
    for listed, archives in plan["tasks"]:
        pack = [Batch(where, AudioEntry(*audio), spans) for where, audio, spans in listed]
        tasks += without_twins(pack, {Path(path): features[n] for path, n in archives.items()})
    sizes = [one.batch_size(plan["device"]) for one in features if isinstance(one, Pooled)]
    with closing(extract_each(tasks, Describer(plan["device"]))) as utterances:
        # Several utterances are read before any is written, so that their pieces share a batch.
        groups = iter(lambda: list(islice(utterances, max(sizes, default=1))), [])
        extracted = chain.from_iterable(groups)
        for task in tasks:
            write_task(task, extracted)


def without_twins(pack: list[Batch], archives: dict[Path, Feature]) -> Iterator[Task]:
    """Two conf files may describe the same features, whose rows can be read only once."""
    while archives:
        paths = {feature: path for path, feature in archives.items()}
        yield Task(pack, {path: feature for feature, path in paths.items()})
        archives = {path: feature for path, feature in archives.items() if path != paths[feature]}


def extract_each(
    tasks: list[Task], describer: Describer
) -> Generator[streaming.Extracted, None, None]:
    for pack, archives in tasks:
        features = list(archives.values())
        for batch in pack:
            with error_context(batch.where), open_entry(*batch.audio) as source:
                warn_of_overshoot(source, batch.spans)
                for span in batch.spans.values():
                    yield streaming.extract(features, source, source.span(*span), describer)


def write_task(task: Task, extracted: Iterator[streaming.Extracted]) -> None:
    utterances = [(batch.where, key) for batch in task.batches for key in batch.spans]
    with ExitStack() as stack:
        writers = {
            feature: stack.enter_context(feature_store.write_archive(path))
            for path, feature in task.archives.items()
        }
        for (where, utterance), made in zip(utterances, extracted):
            with error_context(where):
                for feature, tracks in made.tracks.items():
                    for name, track in tracks.items():
                        key = f"{utterance}-{name}" if name else utterance
                        writers[feature].write(key, feature.dim, *track)
    log.info("%d utterance(s) of %s", len(utterances), Path(task.batches[-1].audio.entry).name)
