"""The loops over systems and folds that all recipes share.

Each stage first checks that the ones before it are current, so nothing stale is ever used.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from sonoscene import (
    cli,
    config,
    corpus,
    decoding,
    extraction,
    files,
    folds,
    jobs,
    model,
    pasting,
    training,
    validation,
)
from sonoscene.datadir import NO_SCENE, DataDir
from sonoscene.errors import InputError, require
from sonoscene.features.base import Feature
from sonoscene.models.base import Classifier
from sonoscene.statistics import fit_temperature
from sonoscene.systems import System, load_systems

EVALUATION = "eval"  # a held-out set, which the final model decodes
REPORTS = ("results.tsv", "RESULTS.md", "report.html", "SIMULATED.txt")
SUBMISSIONS = ("submission.txt", "submission_simulated.txt")

log = logging.getLogger(__name__)


class Fit(NamedTuple):
    """One model of a system: what it trains on, and what it then decodes."""

    system: System
    fold: str
    directory: Path
    train: DataDir
    test: DataDir | None

    @property
    def decode(self) -> Path:
        return self.directory / "decode"

    @property
    def workload(self) -> int:
        return len(self.train.utterances) * self.system.dim


@dataclass
class Recipe:
    work: Path
    systems: list[System]
    seed: int
    nj: int
    cmd: str
    gpu_cmd: str

    @classmethod
    def from_command_line(cls, description: str | None) -> Self:
        parser = cli.Parser(description, "systems", "seed", "nj", "cmd", "gpu-cmd")
        parser.add_paths("work_dir")
        args = parser.parse_args()
        systems = load_systems(args.systems)
        work, gpu_cmd = args.work_dir.absolute(), args.gpu_cmd or args.cmd
        return cls(work, systems, args.seed, args.nj, args.cmd, gpu_cmd)

    @cached_property
    def sets(self) -> dict[str, DataDir]:
        data = self.work / "data"
        require((data / "all").is_dir(), f"{data / 'all'}: not there yet; run again with --stage 1")
        sets = {"all": DataDir.read(data / "all")}
        folds.check_trainable(sets["all"])
        if sets["all"].corpus.get("evaluation"):
            sets[EVALUATION] = DataDir.read(data / EVALUATION)
        corpus.check_current(sets["all"])
        validation.check_audio_once(list(sets.values()), data / "all" / ".checked")
        return sets

    def launcher(self, method: Feature | Classifier) -> str:
        return self.gpu_cmd if method.neural else self.cmd

    def make_feats(self, compute: bool = True) -> dict[str, dict[str, DataDir]]:
        """Compute each feature type once, then give each system its columns of each set."""
        made: dict[str, dict[str, DataDir]] = {system.name: {} for system in self.systems}
        features = {name: f for system in self.systems for name, f, _ in system.inputs}
        for set_name, data in self.sets.items():
            paths = {name: self.work / "data" / f"{set_name}_{name}" for name in features}
            for cmd in sorted(set(map(self.launcher, features.values()))):
                outputs = {
                    paths[name]: f for name, f in features.items() if self.launcher(f) == cmd
                }
                extraction.make_feats(data, outputs, cmd if compute else None, self.nj)
            stored = {name: DataDir.read(path) for name, path in paths.items()}
            for system in self.systems:
                sources = [(stored[name], chosen) for name, _, chosen in system.inputs]
                own = sources[0][0]
                if len(sources) > 1 or sources[0][1]:
                    pasting.paste(sources, self.work / "data" / "systems" / system.name / set_name)
                    own = DataDir.read(self.work / "data" / "systems" / system.name / set_name)
                made[system.name][set_name] = own
        return made

    @cached_property
    def fits(self) -> list[Fit]:
        made = self.make_feats(compute=False)
        return [fit for system in self.systems for fit in self.fits_of(system, made[system.name])]

    def fits_of(self, system: System, sets: dict[str, DataDir]) -> Iterator[Fit]:
        data, exp = sets["all"], self.work / "exp" / system.name

        def part(name: str, utterances: set[str]) -> DataDir:
            subset = data.subset(utterances)
            subset.path = self.work / "data" / "systems" / system.name / name
            subset.write(subset.path)
            return subset

        for fold, tested in data.folds.items():
            train = part(f"train{fold}", set(data.utterances) - set(tested))
            yield Fit(system, fold, exp / f"fold{fold}", train, part(f"test{fold}", set(tested)))
        yield Fit(system, EVALUATION, exp / "final", data, sets.get(EVALUATION))

    def untrained(self) -> list[Fit]:
        return [
            fit
            for fit in self.fits
            if not files.is_current(
                fit.directory,
                training.NAMES,
                training.fingerprint(fit.system.classifier, fit.train, self.seed),
            )
        ]

    def undecoded(self) -> list[tuple[Fit, DataDir]]:
        for fit in self.untrained():
            raise InputError(
                f"{fit.directory}: the model is missing, or older than its features, labels, conf "
                "file or seed; run again with --stage 3",
            )
        return [
            (fit, fit.test)
            for fit in self.fits
            if fit.test
            and not files.is_current(
                fit.decode,
                decoding.NAMES,
                decoding.fingerprint(fit.directory, fit.test, fit.decode),
            )
        ]

    def run(self, label: str, listed: list[tuple[Fit, str, list[object]]]) -> None:
        """Run a step for each fit, the longest jobs first."""
        log.info("%s: %s", label, f"{len(listed)} job(s)" if listed else "all is up to date")
        if listed:  # the results are about to be out of date
            files.discard(self.work / "exp", REPORTS)
        for name in {fit.system.name for fit, _, _ in listed}:
            files.discard(self.work / "exp" / name, SUBMISSIONS)
        queues: dict[str, list[jobs.Job]] = {}
        for fit, step, arguments in sorted(listed, key=lambda job: -job[0].workload):
            with files.claim(fit.directory, training.NAMES):
                job_log = fit.directory / "log" / f"{step}.log"
            job = jobs.python_job(f"steps/{step}.py", ["--nj=1", *arguments], job_log)
            queues.setdefault(self.launcher(fit.system.classifier), []).append(job)
        for cmd, queue in queues.items():
            jobs.run(queue, cmd, self.nj, label)

    def train(self) -> None:
        listed: list[tuple[Fit, str, list[object]]] = [
            (
                fit,
                f"train_{config.type_name(fit.system.classifier)}",
                [f"--config={fit.system.classifier_conf}", f"--seed={self.seed}"]
                + [fit.train.path, fit.directory],
            )
            for fit in self.untrained()
        ]
        self.run("training", listed)
        current = {fit.directory for fit in self.fits}
        for system in self.systems:  # an earlier run may have had more folds
            for fold in set((self.work / "exp" / system.name).glob("fold[0-9]*")) - current:
                files.discard(fold / "decode", decoding.NAMES)
                files.discard(fold, training.NAMES)
        for fit in self.fits:
            for note in model.describe(fit.directory)["notes"] if fit.fold == EVALUATION else ():
                log.info("%s: %s", fit.system.name, note)

    def decode(self) -> None:
        pending = self.undecoded()
        self.run(
            "decoding", [(f, "decode", [f.directory, test.path, f.decode]) for f, test in pending]
        )
        for system in self.systems:
            self.calibrate(system)

    def decoded(self, system: System, held_out: bool = False) -> decoding.Decoded:
        """A system's decisions on all folds, or on the evaluation set."""
        own = [f for f in self.fits if f.system is system and (f.fold == EVALUATION) == held_out]
        parts = [decoding.read_decoded(fit.decode) for fit in own]
        return parts[0]._replace(
            predictions={key: scene for part in parts for key, scene in part.predictions.items()},
            scores={key: scores for part in parts for key, scores in part.scores.items()},
        )

    def calibrate(self, system: System) -> None:
        """Give the final model the temperature that suits the folds' scores."""
        (scenes, predictions, scores, _), data = self.decoded(system), self.sets["all"]
        keys = sorted(key for key, scene in predictions.items() if scene != NO_SCENE)
        labels = {data.get("utt2uniq").get(k, k): scene for k, scene in data["utt2scene"].items()}
        truth = np.array([scenes.index(labels[key]) for key in keys])
        temperature = fit_temperature(np.array([scores[key] for key in keys]), truth)
        final = self.work / "exp" / system.name / "final"
        with files.claim(final, training.NAMES):
            description = model.describe(final) | {"temperature": temperature}
            files.write_json(final / model.DESCRIPTION, description)
