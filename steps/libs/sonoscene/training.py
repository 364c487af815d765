"""From a data directory to a model directory, for any classifier."""

import logging
from pathlib import Path

import numpy as np
import safetensors.numpy

from sonoscene import __version__, cli, columns, config, feature_store, files, model
from sonoscene.arrays import Array, Rows, without_silence
from sonoscene.datadir import DataDir
from sonoscene.errors import require
from sonoscene.feature_store import StoredFeatures
from sonoscene.models.base import Classifier, Run, Weights

PIECE_FRAMES = 30_000
NAMES = (model.WEIGHTS, model.DESCRIPTION)

log = logging.getLogger(__name__)


class StoredExamples:
    """A data directory as `models.base.Examples`."""

    def __init__(self, features: StoredFeatures) -> None:
        data, self.dim, self.tiers = features.data, features.dim, columns.tiers(features.parts)
        self.pieces: list[tuple[Rows, int]] = []
        keys = []
        for key, matrix in features.matrices.items():
            rows = without_silence(matrix, features.live(key))
            for start in range(0, len(rows), PIECE_FRAMES):
                self.pieces.append((rows, start))
                keys.append(key)
        self.scenes = sorted(set(data["utt2scene"].values()))
        silent = set(self.scenes) - {data["utt2scene"][key] for key in keys}
        require(not silent, f"{data.path}: all audio of {', '.join(silent)} is digital silence")
        numbers = {scene: number for number, scene in enumerate(self.scenes)}
        self.labels = np.array([numbers[data["utt2scene"][key]] for key in keys])
        self.locations = np.unique([data["utt2spk"][key] for key in keys], return_inverse=True)[1]
        self.lengths = np.array(
            [min(len(rows) - start, PIECE_FRAMES) for rows, start in self.pieces]
        )

    def __len__(self) -> int:
        return len(self.pieces)

    def __getitem__(self, index: int) -> Array:
        rows, start = self.pieces[index]
        return rows[start : start + PIECE_FRAMES]


def fingerprint(classifier: Classifier, data: DataDir, seed: int) -> str:
    """A digest of all that the model depends on."""
    return files.digest(
        config.to_settings(classifier),
        files.code_digest(type(classifier).__module__),
        seed,
        feature_store.identities(data),
        [data["utt2scene"], data["utt2spk"], data.documents.get("feats.json")],
        data.corpus.get("simulated"),
    )


def train(
    classifier: Classifier, data: DataDir, directory: Path, seed: int, device: str, workers: int
) -> None:
    """Train, from the last checkpoint if the same training was interrupted."""
    wanted = fingerprint(classifier, data, seed)
    features = StoredFeatures(data)
    checkpoint = directory / f"checkpoint.{wanted}.safetensors"

    def save_checkpoint(state: Weights) -> None:
        model.write_weights(checkpoint, state)

    with files.claim(directory, NAMES):
        if files.is_current(directory, NAMES, wanted):
            log.info("%s is up to date", directory)
            return
        examples = StoredExamples(features)
        state = safetensors.numpy.load_file(checkpoint) if checkpoint.exists() else None
        if state:
            log.info("resuming from %s", checkpoint)
        trained = classifier.train(examples, Run(seed, device, workers, state, save_checkpoint))
        require(
            all(np.isfinite(weights).all() for weights in trained.weights.values()),
            f"{data.path}: training diverged; look for extreme features, or change the settings",
        )
        for note in trained.notes:
            log.info("%s", note)
        description = {
            "sonoscene": __version__,
            "scenes": examples.scenes,
            "simulated": bool(data.corpus.get("simulated")),
            "temperature": None,
            **{name: data.corpus.get(name) for name in ("segment_seconds", "lowest_sample_rate")},
            "dim": features.dim,
            "features": data.documents.get("feats.json"),
            "classifier": config.to_settings(classifier),
            "seed": seed,
            "notes": trained.notes,
            "curves": trained.curves,
            "fingerprint": wanted,
        }
        model.save(directory, description, trained.weights)
        for old in directory.glob(f"checkpoint.{'[0-9a-f]' * len(wanted)}.safetensors"):
            old.unlink()


def main(kind: str, default_conf: str, description: str | None) -> None:
    """The command line that the trainers share."""
    parser = cli.Parser(description, "seed", "nj", "device")
    parser.add_paths("data", "model")
    classifier, args = parser.parse_configured("models", default_conf)
    found = config.type_name(classifier)
    require(found == kind, f"{args.config}: is for steps/train_{found}.py")
    train(classifier, DataDir.read(args.data), args.model, args.seed, args.device, args.nj)
