"""A user's folder: audio sorted by scene, or audio with label files beside it."""

import logging
from pathlib import Path

from sonoscene.audio.folders import find_audio
from sonoscene.corpus.annotations import find_annotations, read_annotations
from sonoscene.corpus.recordings import Recording
from sonoscene.data.tables import normalise_label, usual_spellings
from sonoscene.errors import require

log = logging.getLogger(__name__)


def read_folders(root: Path) -> list[Recording]:
    paths = find_audio(root)
    require(paths, f"{root}: holds no audio files")
    label_files = find_annotations(paths)
    if not label_files:
        return by_folders(root, paths)
    stretches = read_annotations(label_files, paths)
    labelled = {one.path for one in stretches}
    scenes = {normalise_label(one.scene or "") for one in stretches}
    annotated = {top_folder(root, path) for path in label_files} | {""}
    sorted_by_scene, unlabelled = [], 0
    for path in (path for path in paths if path not in labelled):
        folder = top_folder(root, path)
        if normalise_label(folder) in scenes:
            sorted_by_scene.append(path)
            continue
        require(
            folder in annotated,
            f"{root / folder}: may be a scene's folder or unlabelled audio, since other audio has "
            f"label files, such as {label_files[0].name}; move one kind away, or use a table",
        )
        unlabelled += 1
    log.info("%d label file(s); %d audio file(s) have no labels", len(label_files), unlabelled)
    return stretches + by_folders(root, sorted_by_scene)


def top_folder(root: Path, path: Path) -> str:
    return "".join(path.parent.relative_to(root).parts[:1])


def by_folders(root: Path, paths: list[Path]) -> list[Recording]:
    """<scene>/<location>/<files>, or <scene>/<file>, whose location is left empty."""
    for path in paths:
        require(
            path.parent != root,
            f"{path}: is in no scene's folder and has no label file; expected {root}/<scene>/...",
        )
    recordings = []
    usual = usual_spellings(top_folder(root, path) for path in paths)
    for path in paths:
        scene, *below = path.relative_to(root).parts
        recordings.append(Recording(path, scene, f"{usual[scene]}/{below[0]}" if below[1:] else ""))
    return recordings
