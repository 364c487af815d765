"""What a work directory holds for some systems: its sets, features, models and decodes.

Everything here only reads, and refuses what is out of date. `recipe` does the writing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sonoscene.corpus import custom, folds
from sonoscene.data.datadir import DataDir
from sonoscene.digests import digest
from sonoscene.errors import InputError, require
from sonoscene.features.base import Feature
from sonoscene.pipeline import decoding, model_dir, training
from sonoscene.pipeline.decoding import Decoded
from sonoscene.pipeline.extraction import Extraction
from sonoscene.pipeline.pasting import Pasting
from sonoscene.pipeline.systems import System

DEVELOPMENT = "all"
EVALUATION = "eval"  # a held-out set, which the final model decodes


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
        folds.require_trainable(data)
        custom.require_current(data)
        if data.corpus.get("evaluation"):
            sets[EVALUATION] = DataDir.read(path.with_name(EVALUATION))
        return sets

    def feature_dir(self, set_name: str, name: str) -> Path:
        return self.work / "data" / f"{set_name}_{name}"

    def system_dir(self, system: System, name: str) -> Path:
        return self.work / "data" / "systems" / system.name / name

    def feature_dirs(self, set_name: str) -> dict[Path, Feature]:
        inputs = (one for system in self.systems for one in system.inputs)
        return {self.feature_dir(set_name, one.name): one.feature for one in inputs}

    def pasting(self, system: System, set_name: str, made: dict[Path, DataDir]) -> Pasting:
        sources = [
            (made[self.feature_dir(set_name, one.name)], one.columns) for one in system.inputs
        ]
        return Pasting(sources, self.system_dir(system, set_name))

    @cached_property
    def fits(self) -> list[Fit]:
        made: dict[Path, DataDir] = {}
        for name, data in self.sets.items():
            made |= Extraction(data, self.feature_dirs(name), self.workers).results()

        def features(system: System, set_name: str) -> DataDir:
            if system.is_pasted:
                return self.pasting(system, set_name, made).result()
            return made[self.feature_dir(set_name, system.inputs[0].name)]

        return [
            fit
            for system in self.systems
            for fit in self.split(system, {name: features(system, name) for name in self.sets})
        ]

    def split(self, system: System, sets: dict[str, DataDir]) -> Iterator[Fit]:
        data, exp = sets[DEVELOPMENT], self.exp / system.name
        for fold, tested in () if self.final_only else data.folds.items():
            rest = set(data.utterances) - set(tested)
            train = data.subset(rest).moved_to(self.system_dir(system, f"train{fold}"))
            test = data.subset(tested).moved_to(self.system_dir(system, f"test{fold}"))
            yield Fit(system, fold, exp / f"fold{fold}", train, test)
        yield Fit(system, EVALUATION, exp / "final", data, sets.get(EVALUATION))

    def fits_of(self, system: System, final: bool) -> list[Fit]:
        return [fit for fit in self.fits if fit.system is system and fit.is_final == final]

    def untrained(self) -> list[Fit]:
        return [
            fit
            for fit in self.fits
            if not model_dir.is_current(
                fit.directory, training.fingerprint(fit.system.classifier, fit.train, self.seed)
            )
        ]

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
        parts = [decoding.read_decoded(fit.decode) for fit in self.fits_of(system, held_out)]
        return Decoded(
            parts[0].scenes,
            {key: scene for part in parts for key, scene in part.predictions.items()},
            {key: scores for part in parts for key, scores in part.scores.items()},
            all(part.calibrated for part in parts),
        )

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
