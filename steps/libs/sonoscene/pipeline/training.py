"""From a data directory to a model directory, for any classifier."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash

from sonoscene import config, registry
from sonoscene.arrays import Array, Rows, without_silence
from sonoscene.data import feature_store
from sonoscene.data.datadir import DataDir
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.digests import digest
from sonoscene.errors import require
from sonoscene.models.base import Classifier, Run, Weights
from sonoscene.models.tiers import shared_tiers
from sonoscene.ownership import claim
from sonoscene.pipeline import columns, model_dir
from sonoscene.version import __version__

EXAMPLE_FRAMES = 30_000  # longer utterances become several examples
MAX_MARKS = 2000

log = logging.getLogger(__name__)


class StoredExamples:
    """A data directory as `models.base.Examples`."""

    def __init__(self, data: DataDir) -> None:
        features = StoredFeatures(data)
        self.dim, self.parts = features.dim, columns.parts_of(data, features.dim)
        self.tiers, self.long_tailed = columns.tiers(self.parts), columns.long_tailed(self.parts)
        self.activity = columns.activity(self.parts)
        self.unused_columns: list[int] = []
        self.first_matrices: dict[str, Rows] = {}  # of each location
        self.starts: list[tuple[Rows, int]] = []
        keys = []
        for key, matrix in features.matrices.items():
            rows = without_silence(matrix, features.live(key))
            if rows is matrix:
                self.first_matrices.setdefault(data["utt2spk"][key], matrix)
            for start in range(0, len(rows), EXAMPLE_FRAMES):
                self.starts.append((rows, start))
                keys.append(key)
        self.scenes = sorted(set(data["utt2scene"].values()))
        silent = set(self.scenes) - {data["utt2scene"][key] for key in keys}
        require(not silent, f"{data.path}: all audio of {', '.join(silent)} is digital silence")
        numbers = {scene: number for number, scene in enumerate(self.scenes)}
        self.labels = np.array([numbers[data["utt2scene"][key]] for key in keys])
        self.locations = np.unique([data["utt2spk"][key] for key in keys], return_inverse=True)[1]
        self.lengths = np.array(
            [min(len(rows) - start, EXAMPLE_FRAMES) for rows, start in self.starts]
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> Array:
        rows, start = self.starts[index]
        frames = rows[start : start + EXAMPLE_FRAMES]
        frames[:, self.unused_columns] = 0
        return frames


def mark_of(matrix: Rows) -> str:
    """By which an utterance is known again, without its name."""
    return xxhash.xxh3_64_hexdigest(matrix[:1].tobytes())


def fingerprint(classifier: Classifier, data: DataDir, seed: int) -> str:
    """A digest of all that the model depends on."""
    return digest(
        config.essential_settings(classifier),
        registry.entry_of(classifier).version,
        seed,
        feature_store.identities(data),
        [part.identity for part in columns.parts_of(data)],
        [data["utt2scene"], data["utt2spk"], data.corpus.get("simulated")],
    )


def read_checkpoint(path: Path) -> Weights | None:
    with suppress(FileNotFoundError, safetensors.SafetensorError):
        state = safetensors.numpy.load_file(path)
        log.info("resuming from %s", path)
        return state
    return None


def train(
    classifier: Classifier, data: DataDir, directory: Path, seed: int, device: str, workers: int
) -> None:
    """Train, from the last checkpoint if the same training was interrupted."""
    wanted = fingerprint(classifier, data, seed)
    checkpoint = directory / f"checkpoint.{wanted}.safetensors"

    def save_checkpoint(state: Weights) -> None:
        model_dir.write_weights(checkpoint, state)

    with claim(directory, model_dir.NAMES):
        if model_dir.is_current(directory, wanted):
            log.info("%s is up to date", directory)
            return
        examples, notes = StoredExamples(data), list[str]()
        if not classifier.handles_tiers:
            _, examples.unused_columns, notes = shared_tiers(examples)
        run = Run(seed, device, workers, read_checkpoint(checkpoint), save_checkpoint)
        trained = classifier.train(examples, run)
        require(
            all(np.isfinite(weights).all() for weights in trained.weights.values()),
            f"{data.path}: training diverged; look for extreme features, or change the settings",
        )
        notes += trained.notes
        for note in notes:
            log.info("%s", note)
        entry, unused = registry.entry_of(classifier), sorted(examples.unused_columns)
        description = {
            "sonoscene": __version__,
            "scenes": examples.scenes,
            "simulated": bool(data.corpus.get("simulated")),
            "calibrated": trained.calibrated,
            "temperature": None,
            "segment_seconds": data.corpus.get("segment_seconds"),
            "lowest_sample_rate": data.corpus.get("lowest_sample_rate"),
            "dim": examples.dim,
            "features": data.documents.get("feats.json"),
            "unused_columns": columns.format_columns(unused) if unused else None,
            "classifier": config.to_settings(classifier),
            "version": entry.version,
            "plugin": entry.plugin,
            "seed": seed,
            "notes": notes,
            "curves": trained.curves,
            "training_marks": sorted(map(mark_of, examples.first_matrices.values()))[:MAX_MARKS],
            "fingerprint": wanted,
        }
        model_dir.write_model(directory, description, trained.weights)
        for old in directory.glob(f"checkpoint.{'[0-9a-f]' * len(wanted)}.safetensors"):
            old.unlink()
