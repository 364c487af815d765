"""Decoding any labelled data with a finished model."""

from dataclasses import dataclass
from pathlib import Path

from sonoscene import config
from sonoscene.audio.sources import ChannelNumbers
from sonoscene.corpus import custom, listing
from sonoscene.data.datadir import EVALUATION, DataDir
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.data.tables import normalise_label
from sonoscene.digests import digest
from sonoscene.errors import require
from sonoscene.ownership import claim
from sonoscene.pipeline import columns, decoding, training
from sonoscene.pipeline.decoding import Decoded
from sonoscene.pipeline.extraction import Extraction
from sonoscene.pipeline.jobs import Launcher
from sonoscene.pipeline.model import Model
from sonoscene.pipeline.pasting import Pasting


@dataclass
class Scoring:
    """Its lists, features and decode go under `out`, and a rerun takes them up."""

    model: Model
    out: Path
    launcher: Launcher
    workers: int

    def read(
        self,
        source: Path,
        segment_seconds: float | None = None,
        layout: str | None = None,
        channels: ChannelNumbers | None = None,
    ) -> DataDir:
        """A data directory, a folder or a table, with its scenes spelt as the model has them."""
        if (source / "utt2spk").exists():
            data = DataDir.read(source)
            # The rest is about the experiment that the lists were made for.
            kept = ("simulated", "locations_unknown")
            data.documents["corpus.json"] = {key: data.corpus.get(key) for key in kept}
        else:
            seconds = self.model.segment_seconds if segment_seconds is None else segment_seconds
            data = custom.read_collection(source, seconds, layout, channels).for_scoring()
        known = {loosely(scene): scene for scene in self.model.scenes}
        known |= {scene: scene for scene in self.model.scenes}
        scenes = {k: known.get(s) or known.get(loosely(s), s) for k, s in data["utt2scene"].items()}
        require(
            set(scenes.values()) & set(self.model.scenes),
            f"{source}: has none of the model's scenes, which are {', '.join(self.model.scenes)}",
        )
        return data.changed({"utt2scene": scenes}, without=["utt2fold", "utt2time"])

    def with_features(self, data: DataDir) -> DataDir:
        parts = self.model.parts
        if "feats.scp" in data.tables:
            own = columns.parts_of(data)
            if "wav.scp" not in data.tables or not parts or not columns.difference(own, parts):
                return data
            data = data.without_features()
        self.model.require_features()
        folder = self.out / "data"
        listing.write(data, folder / EVALUATION)
        paths = {}
        for feature, *_ in parts:
            mark = digest(config.to_settings(feature))[:6]
            paths[feature] = folder / f"{EVALUATION}_{config.type_name(feature)}_{mark}"
        outputs = {path: feature for feature, path in paths.items()}
        extraction = Extraction(data.moved_to(folder / EVALUATION), outputs, self.workers)
        made = extraction.run(self.launcher, self.workers, self.model.device)
        sources = [
            (made[paths[part.feature]], columns.format_columns(part.columns)) for part in parts
        ]
        return Pasting(sources, folder / "features").run()

    def decode(self, data: DataDir) -> tuple[DataDir, Decoded]:
        """The data with its features and with warnings in its corpus.json, and the answers."""
        with claim(self.out, []):
            data = self.with_features(data)
            directory = self.out / "decode"
            decoding.decode(self.model, data, directory, self.workers)
        warnings = [*data.corpus.get("warnings", []), *self.model.caveats, *self.leaks(data)]
        data.documents["corpus.json"] = data.corpus | {"warnings": warnings}
        decoded = decoding.read_decoded(directory)
        return data, decoded._replace(temperatures={EVALUATION: self.model.temperature})

    def leaks(self, data: DataDir) -> list[str]:
        marks = set(self.model.description.get("training_marks", ()))
        heard = {
            data["utt2spk"][key]
            for key, matrix in StoredFeatures(data).matrices.items()
            if training.mark_of(matrix) in marks
        }
        if not heard:
            return []
        return [
            f"The model was trained on audio of {len(heard)} of these locations, such as "
            f"{min(heard)}, so these figures do not tell how it does on new recordings."
        ]


def loosely(scene: str) -> str:
    """Corpora spell one scene as city_center, city-center or City center."""
    return normalise_label(scene).replace("_", "").replace("-", "")
