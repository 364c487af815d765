"""Taking over a work directory of release 0.1.0, so that nothing in it is made again.

That release told what was current by digests of its source code and by the files' status. Whatever
is current by those rules gets the digests that are used now.
"""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sonoscene import config
from sonoscene.audio.files import is_pipe, open_entry
from sonoscene.corpus import folds
from sonoscene.data import archive, feature_store
from sonoscene.data.audio_checks import stereo_fault
from sonoscene.data.datadir import DEVELOPMENT, EVALUATION, DataDir
from sonoscene.digests import digest
from sonoscene.errors import InputError
from sonoscene.features.base import Feature, Pooled
from sonoscene.pipeline import columns, decoding, model_dir, training
from sonoscene.pipeline.columns import Part
from sonoscene.pipeline.experiment import Experiment
from sonoscene.pipeline.extraction import DIGESTS, Batch, Extraction, option_files
from sonoscene.text import read_json
from sonoscene.writing import write_json

CODE_DIGESTS = {
    "ambisonic": "6045e3516ee0ba5852693279",
    "amfb": "1ebd375224322096a4f0d49d",
    "dirac": "16134303bd8ce79a99c6b222",
    "encoder": "2f67b6e2719c8e2853382e95",
    "mfcc": "f1171918c9f0690e97000c76",
    "spectrum": "7a2bfebf8b690f4b331b0448",
    "stereo": "a04a9b5b7deeeb5070962694",
    "texture": "eec1543801629fe5709de38e",
    "fusion": "07c4d3d9c23af09ea835f923",
    "gmm": "f4f6fbdd16cd9e514c12b1bf",
    "tdnn": "ecf926e09d53008dd62bd74e",
    "streaming": "94b6a042afa07c9e0547f534",
}

log = logging.getLogger(__name__)


def migrate(experiment: Experiment) -> None:
    """Do nothing unless the features are an earlier release's."""
    data = experiment.work / "data"
    old = [p.parent for p in data.glob("*_*/feats.json") if not (p.parent / DIGESTS).exists()]
    if not old:
        return
    log.info("taking over %s from an earlier release", experiment.work)
    # Models first, as renaming the archives changes their status.
    for directory in sorted(experiment.exp.glob("*/final")):
        migrate_system(experiment.work, directory.parent)
    for directory in old:
        with suppress(InputError):  # what cannot be taken over is made again
            migrate_features(DataDir.read(data / directory.name.partition("_")[0]), directory)
    with suppress(InputError):
        for name, listed in experiment.sets.items():
            made = Extraction(listed, experiment.feature_dirs(name), experiment.workers).results()
            for system in experiment.pasted_systems:
                experiment.pasting(system, name, made).run()


def statuses(paths: Iterable[Path]) -> list[object]:
    found = [(path.name, path.stat()) for path in paths if path.is_file()]
    return [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found]


def feature_statuses(data: DataDir) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {key: [] for key in data.utterances}
    for table in (data["feats.scp"], data.get("vad.scp")):
        for key, entry in table.items():
            path = archive.path_of(entry)
            found[key] += [statuses([Path(path)]), entry[len(path) :]]
    return found


def migrate_features(data: DataDir, directory: Path) -> None:
    [part] = read_json(directory / "feats.json")["parts"]
    feature = config.from_settings("feature type", part["settings"], directory)
    code = [CODE_DIGESTS.get(name) for name in (config.type_name(feature), "streaming")]
    method = part["settings"], code, statuses(option_files(feature))
    extraction = Extraction(data, {directory: feature}, workers=1)
    for (batch, *others), new in zip(extraction.packs, extraction.archives[directory]):
        entry, layout, _ = batch.audio
        files = statuses(batch.files)
        source = [entry, files] if is_pipe(entry) else files, layout, batch.spans
        old = feature_store.archive_path(directory, method, source)
        if old.exists() and not others and not is_repaired_now(feature, batch):
            for suffix in (".vad", ".ark"):
                os.replace(old.with_suffix(suffix), new.with_suffix(suffix))
            feature_store.write_sums(new)
    write_json(directory / DIGESTS, extraction.digests.by_status)
    extraction.results()[directory].write(directory)


def is_repaired_now(feature: Feature, batch: Batch) -> bool:
    if not isinstance(feature, Pooled):
        return False
    with open_entry(*batch.audio) as source:
        return stereo_fault(source) is not None


def migrate_system(work: Path, system: Path) -> None:
    lists = work / "data" / "systems" / system.name
    models = sorted(system.glob("fold[0-9]*"), key=lambda fold: int(fold.name[4:]))
    for fold in models:
        number = fold.name[4:]
        migrate_model(fold, [lists / f"train{number}"], [lists / f"test{number}"])
    trained, tested = (
        [lists / name, *(work / "data").glob(f"{name}_*")] for name in (DEVELOPMENT, EVALUATION)
    )
    migrate_model(system / "final", trained, tested)
    with suppress(InputError):
        final = model_dir.read_description(system / "final")
        if final.get("calibrated") and final["classifier"]["type"] != "fusion":
            fitted_to = [model_dir.read_description(fold)["fingerprint"] for fold in models]
            final.setdefault("calibrated_on", digest(fitted_to))
            write_json(system / "final" / model_dir.DESCRIPTION, final)


def readable(paths: list[Path]) -> Iterable[DataDir]:
    for path in paths:
        with suppress(InputError):
            yield DataDir.read(path)


def migrate_model(directory: Path, trained_on: list[Path], tested_on: list[Path]) -> None:
    """Give new digests to a model and its decode, if they are current for one of these sets."""
    with suppress(InputError):
        old = model_dir.read_description(directory)
        for data in readable(trained_on):
            if old_fingerprint(old, data) == old["fingerprint"] and (new := updated(old, data)):
                write_json(directory / model_dir.DESCRIPTION, new)
                for test in readable(tested_on):
                    migrate_decode(directory, old, new, test)


def old_fingerprint(model: model_dir.Description, data: DataDir) -> str:
    return digest(
        model["classifier"],
        CODE_DIGESTS.get(model["classifier"]["type"]),
        model["seed"],
        feature_statuses(data),
        [data["utt2scene"], data["utt2spk"], data.documents.get("feats.json")],
        data.corpus.get("simulated"),
    )


def updated(model: model_dir.Description, data: DataDir) -> model_dir.Description | None:
    """The description as training now writes it, or None if training now gives other weights."""
    parts = [Part.current(part.feature, part.columns) for part in columns.parts_of(data)]
    classifier = config.from_settings("classifier", model["classifier"], data.path)
    if model["classifier"]["type"] == "tdnn":
        compressed = classifier.further_compressed(model["dim"])
        if not set(columns.long_tailed(parts)) <= set(compressed):
            return None  # it left long tails as they were
    whole = all(list(part.columns) == list(range(part.feature.dim)) for part in parts)
    if columns.tiers(parts) and not (whole and classifier.handles_tiers):
        return None  # it learnt without protection against formats
    data.documents["feats.json"] = columns.to_document(parts)
    testable = min(folds.count_locations(folds.scenes_by_location(data)).values()) > 1
    return model | {
        "calibrated": testable if classifier.calibrates_itself else bool(model["temperature"]),
        "features": data.documents["feats.json"],
        "classifier": config.to_settings(classifier),
        "version": 1,
        "fingerprint": training.fingerprint(classifier, data, model["seed"]),
    }


def migrate_decode(
    model: Path, old: model_dir.Description, new: model_dir.Description, data: DataDir
) -> None:
    directory = model / "decode"
    record = read_json(directory / decoding.RECORD)
    inputs = [old[name] for name in ("sha256", "scenes", "classifier", "fingerprint")]
    place = str(directory.resolve())
    if record["fingerprint"] == digest(inputs, feature_statuses(data), data.get("utt2uniq"), place):
        record["calibrated"] &= new["calibrated"]
        record["fingerprint"] = decoding.fingerprint(model, data, directory)
        write_json(directory / decoding.RECORD, record)
