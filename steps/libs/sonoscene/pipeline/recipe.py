"""The loops over systems and folds that all recipes share.

Each stage first checks that the ones before it are current, so nothing stale is ever used.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sonoscene import config
from sonoscene.data.audio_checks import validate_audio_once
from sonoscene.data.datadir import EVALUATION, DataDir
from sonoscene.ownership import claim, discard
from sonoscene.pipeline import decoding, jobs, model_dir
from sonoscene.pipeline.experiment import Experiment, Fit
from sonoscene.pipeline.extraction import Extraction
from sonoscene.pipeline.gpus import torch_can_use_a_card
from sonoscene.pipeline.jobs import Job, Launcher
from sonoscene.pipeline.local_jobs import LocalLauncher
from sonoscene.pipeline.systems import System
from sonoscene.registry import Configurable
from sonoscene.writing import write_json

log = logging.getLogger(__name__)


@dataclass
class Recipe(Experiment):
    launcher: Launcher
    gpu_launcher: Launcher

    def launcher_of(self, method: Configurable) -> Launcher:
        launcher = self.gpu_launcher if method.neural else self.launcher
        if isinstance(launcher, LocalLauncher) and launcher.gpus and not torch_can_use_a_card():
            return launcher._replace(gpus=0)
        return launcher

    def validate_audio(self) -> None:
        """Each stage that writes calls this, so that none can get round the check."""
        validate_audio_once(list(self.sets.values()), self.workers)

    def make_feats(self) -> None:
        """Compute each feature type once, then give each system its columns of each set."""
        self.validate_audio()
        for set_name, data in self.sets.items():
            outputs, made = self.feature_dirs(set_name), dict[Path, DataDir]()
            for launcher in dict.fromkeys(map(self.launcher_of, outputs.values())):
                own = {path: f for path, f in outputs.items() if self.launcher_of(f) == launcher}
                made |= Extraction(data, own, self.workers).run(launcher, self.workers)
            for system in self.pasted_systems:
                self.pasting(system, set_name, made).run()

    def train(self) -> None:
        self.validate_audio()
        for fit in self.fits:
            for data in filter(None, (fit.train, fit.test)):
                data.write(data.path)
        self.run_jobs("training", [(fit, self.training_job(fit)) for fit in self.untrained()])
        current = {fit.directory for fit in self.fits}
        for system in () if self.final_only else self.systems:  # there may have been more folds
            for fold in set((self.exp / system.name).glob("fold[0-9]*")) - current:
                discard(fold / "decode", decoding.NAMES)
                discard(fold, model_dir.NAMES)

    def training_job(self, fit: Fit) -> Job:
        settings = config.to_settings(fit.system.classifier)
        kind = settings.pop("type")
        options = [f"{config.flag(name)}={value}" for name, value in settings.items()]
        seed = self.seed_of(fit.system)
        arguments = [f"--config={fit.system.classifier_conf}", *options, f"--seed={seed}"]
        paths = [fit.train.path, fit.directory]
        job_log = fit.directory / "log" / f"train_{kind}.log"
        return jobs.step_job("train.py", ["--nj=1", *arguments, *paths], job_log)

    def decode(self) -> None:
        self.validate_audio()
        listed = []
        for fit, test in self.undecoded():
            test.write(test.path)
            arguments = ["--nj=1", fit.directory, test.path, fit.decode]
            listed.append(
                (fit, jobs.step_job("decode.py", arguments, fit.directory / "log/decode.log"))
            )
        self.run_jobs("decoding", listed)
        for system in self.systems:
            self.calibrate(system)
            for note in self.final_description(system)["notes"]:
                log.info("%s: %s", system.name, note)

    def run_jobs(self, label: str, listed: Sequence[tuple[Fit, Job]]) -> None:
        """The longest jobs first."""
        names = " ".join(system.name for system in self.systems)
        log.info(
            "%s %s: %s", label, names, f"{len(listed)} job(s)" if listed else "all is up to date"
        )
        queues: dict[Launcher, list[Job]] = {}
        for fit, job in sorted(listed, key=lambda pair: -pair[0].workload):
            for folder in (self.exp, fit.directory.parent):  # their results will be out of date
                discard(folder)
            with claim(fit.directory, model_dir.NAMES):
                queues.setdefault(self.launcher_of(fit.system.classifier), []).append(job)
        for launcher, queue in queues.items():
            jobs.run(queue, launcher, label)

    def calibrate(self, system: System) -> None:
        """Give the final model its measured accuracy, and the temperature that it may need."""
        description, wanted = self.final_description(system), self.calibration_fingerprint(system)
        if wanted is None:
            description["temperature"] = None
            description["calibrated"] &= system.classifier.calibrates_itself
        elif description.get("calibrated_on") != wanted:
            temperature = self.temperature(self.decoded(system))
            description |= {"temperature": temperature, "calibrated": True}
        final, tested = self.exp / system.name / "final", {"tested": self.accuracy_of(system)}
        with claim(final, model_dir.NAMES):
            write_json(
                final / model_dir.DESCRIPTION, description | {"calibrated_on": wanted} | tested
            )

    def accuracy_of(self, system: System) -> dict[str, object] | None:
        """On a labelled test set if there is one, and else in cross-validation."""
        for name, data in reversed(self.sets.items()):
            held_out = name == EVALUATION
            if "utt2scene" in data.tables and self.fits_of(system, held_out):
                answers = self.decoded(system, held_out).predictions
                right = sum(data["utt2scene"][data.first_tracks[k]] == answers[k] for k in answers)
                where = "other times at one site" if "blocks" in data.corpus else "unheard places"
                return {
                    "correct": right,
                    "total": len(answers),
                    "on": "a test set" if held_out else where,
                }
        return None
