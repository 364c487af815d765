"""What a work directory holds for some systems: its sets, features, models and decodes.

Everything here only reads, and refuses what is out of date. `recipe` does the writing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoscene.corpus import custom, folds
from sonoscene.data.datadir import DEVELOPMENT, EVALUATION, NO_SCENE, DataDir
from sonoscene.digests import digest
from sonoscene.errors import InputError, require
from sonoscene.features.base import Feature
from sonoscene.models.calibration import fit_temperature
from sonoscene.pipeline import decoding, model_dir, training
from sonoscene.pipeline.decoding import Decoded
from sonoscene.pipeline.extraction import Extraction
from sonoscene.pipeline.pasting import Pasting
from sonoscene.pipeline.systems import System


class Fit(NamedTuple):
    """One model of a system: what it trains on, and what it then decodes."""

    system: System
    fold: str
    directory: Path
    train: DataDir
    test: DataDir | None

    @property
    def is_final(self) -> bool:
        return self.fold == EVALUATION

    @property
    def decode(self) -> Path:
        return self.directory / "decode"

    @property
    def workload(self) -> int:
        return len(self.train.utterances) * self.system.dim


@dataclass
class Experiment:
    work: Path
    systems: Sequence[System]
    seed: int
    workers: int
    final_only: bool = field(default=False, kw_only=True)  # leaves the folds alone

    @property
    def exp(self) -> Path:
        return self.work / "exp"

    @cached_property
    def sets(self) -> dict[str, DataDir]:
        path = self.work / "data" / DEVELOPMENT
        require(path.is_dir(), f"{path}: not there yet; run again with --stage 1")
        sets = {DEVELOPMENT: (data := DataDir.read(path))}
        folds.require_two_scenes(data)
        custom.require_current(data)
        if data.corpus.get("evaluation"):
            sets[EVALUATION] = DataDir.read(path.with_name(EVALUATION))
        return sets

    def feature_dir(self, set_name: str, name: str) -> Path:
        return self.work / "data" / f"{set_name}_{name}"

    def system_dir(self, system_name: str, name: str) -> Path:
        return self.work / "data" / "systems" / system_name / name

    def seed_of(self, system: System) -> int:
        return self.seed if system.seed is None else system.seed

    @property
    def pasted_systems(self) -> list[System]:
        """One for each set of columns that has to be put together."""
        return list({s.features_name: s for s in self.systems if s.is_pasted}.values())

    def feature_dirs(self, set_name: str) -> dict[Path, Feature]:
        inputs = (one for system in self.systems for one in system.inputs)
        return {self.feature_dir(set_name, one.name): one.feature for one in inputs}

    def pasting(self, system: System, set_name: str, made: dict[Path, DataDir]) -> Pasting:
        sources = [
            (made[self.feature_dir(set_name, one.name)], one.columns) for one in system.inputs
        ]
        return Pasting(sources, self.system_dir(system.features_name, set_name))

    @cached_property
    def fits(self) -> list[Fit]:
        made: dict[Path, DataDir] = {}
        for name, data in self.sets.items():
            made |= Extraction(data, self.feature_dirs(name), self.workers).results()

        pasted = {
            (system.features_name, name): self.pasting(system, name, made).result()
            for system in self.pasted_systems
            for name in self.sets
        }

        def features(system: System, set_name: str) -> DataDir:
            if system.is_pasted:
                return pasted[system.features_name, set_name]
            return made[self.feature_dir(set_name, system.inputs[0].name)]

        return [
            fit
            for system in self.systems
            for fit in self.split(system, {name: features(system, name) for name in self.sets})
        ]

    def split(self, system: System, sets: dict[str, DataDir]) -> Iterator[Fit]:
        data, exp = sets[DEVELOPMENT], self.exp / system.name
        for name, fold in () if self.final_only else self.folds_of(system, data).items():
            train = data.subset(fold.train).moved_to(self.system_dir(system.name, f"train{name}"))
            test = data.subset(fold.test).moved_to(self.system_dir(system.name, f"test{name}"))
            yield Fit(system, name, exp / f"fold{name}", train, test)
        yield Fit(system, EVALUATION, exp / "final", data, sets.get(EVALUATION))

    def folds_of(self, system: System, data: DataDir) -> dict[str, folds.Fold]:
        """A run with a seed of its own has the folds that the recipe would draw with that seed."""
        if system.seed is not None:
            drawn = folds.drawn_anew(self.sets[DEVELOPMENT], system.seed)
            of_location = {drawn["utt2spk"][key]: k for key, k in drawn.get("utt2fold").items()}
            listed = {key: of_location[spk] for key, spk in data["utt2spk"].items() if of_location}
            data = data.changed({"utt2fold": listed})
        return folds.plan(data)

    def fits_of(self, system: System, final: bool) -> list[Fit]:
        return [fit for fit in self.fits if fit.system is system and fit.is_final == final]

    def untrained(self) -> list[Fit]:
        def wanted(fit: Fit) -> str:
            return training.fingerprint(fit.system.classifier, fit.train, self.seed_of(fit.system))

        return [fit for fit in self.fits if not model_dir.is_current(fit.directory, wanted(fit))]

    def undecoded(self) -> list[tuple[Fit, DataDir]]:
        for fit in self.untrained():
            raise InputError(
                f"{fit.directory}: the model is missing, damaged, or older than its features, "
                "labels, conf file or seed; run again with --stage 3",
            )
        tested = [(fit, fit.test) for fit in self.fits if fit.test]
        return [
            (f, test) for f, test in tested if not decoding.is_current(f.directory, test, f.decode)
        ]

    def decoded(self, system: System, held_out: bool = False) -> Decoded:
        """A system's decisions on all folds, or on the evaluation set."""
        fits = self.fits_of(system, held_out)
        parts = {fit.fold: decoding.read_decoded(fit.decode) for fit in fits}
        return decoding.join_folds(parts, self.final_description(system)["scenes"])

    def with_temperatures(self, system: System, held_out: bool) -> Decoded:
        """`decoded`, where scores that need a temperature get one not fitted to their own fold."""
        decoded = self.decoded(system, held_out)
        if held_out:
            temperature = self.final_description(system)["temperature"] or 1
            return decoded._replace(temperatures={EVALUATION: temperature})
        needed = () if system.classifier.calibrates_itself else sorted(set(decoded.folds.values()))
        return decoded._replace(temperatures={k: self.temperature(decoded, k) for k in needed})

    def temperature(self, decoded: Decoded, without_fold: str | None = None) -> float:
        """The one that suits the folds' scores."""
        keys = sorted(
            key
            for key, scene in decoded.predictions.items()
            if scene != NO_SCENE and decoded.fold_of(key) != without_fold
        )
        if not keys:
            return 1
        data = self.sets[DEVELOPMENT]
        listed = [data.first_tracks[key] for key in keys]
        labels = np.array([decoded.scenes.index(data["utt2scene"][key]) for key in listed])
        locations = np.unique([data["utt2spk"][key] for key in listed], return_inverse=True)[1]
        return fit_temperature(np.array([decoded.scores[key] for key in keys]), labels, locations)

    def final_description(self, system: System) -> model_dir.Description:
        return model_dir.read_description(self.exp / system.name / "final")

    def calibration_fingerprint(self, system: System) -> str | None:
        """A digest of what the final model's temperature is fitted to, if it needs one."""
        folds = self.fits_of(system, final=False)
        if system.classifier.calibrates_itself or not folds:
            return None
        return digest([model_dir.read_description(fit.directory)["fingerprint"] for fit in folds])

    def require_finished(self) -> None:
        stale = [fit.decode for fit, _ in self.undecoded()]
        for system in self.systems:
            fitted_to = self.final_description(system).get("calibrated_on")
            if fitted_to != self.calibration_fingerprint(system):
                stale.append(self.exp / system.name / "final")
        for path in stale:
            raise InputError(f"{path}: is missing or out of date; run again with --stage 4")
