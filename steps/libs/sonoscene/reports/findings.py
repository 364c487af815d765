"""All that a report tells of, gathered from an experiment or from one model's scoring."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sonoscene.corpus import SIMULATED_NOTE, folds
from sonoscene.data.datadir import DEVELOPMENT, EVALUATION, DataDir
from sonoscene.pipeline.decoding import Decoded
from sonoscene.pipeline.experiment import Experiment
from sonoscene.pipeline.model import Model
from sonoscene.pipeline.model_dir import Description
from sonoscene.reports.outcomes import Outcomes


class Answers(NamedTuple):
    data: DataDir
    decoded: dict[str, Decoded]  # by system


@dataclass
class Findings:
    data: DataDir  # that the models learnt from, or else the only set
    answers: list[Answers]  # of any folds, then of any held-out set
    models: dict[str, Description]  # each system's final one
    variants: dict[str, list[str]]  # the systems that differ only in their seed

    @cached_property
    def sets(self) -> list[Outcomes]:
        """Those that have labels."""
        return [Outcomes(*own) for own in self.answers if "utt2scene" in own.data.tables]

    @property
    def by_weight(self) -> list[Outcomes]:
        """The same, with the headline's set first."""
        return self.sets[::-1] if self.data.corpus.get("headline") == EVALUATION else self.sets

    @cached_property
    def shown(self) -> list[Outcomes]:
        """Those, for one seed of each system."""
        first_runs = [runs[0] for runs in self.variants.values()]
        return [outcomes.of_systems(first_runs) for outcomes in self.by_weight]

    @property
    def is_sweep(self) -> bool:
        return list(self.variants) != list(self.models)

    @property
    def scenes(self) -> list[str]:
        return next(iter(self.models.values()))["scenes"]

    @property
    def untested(self) -> list[str]:
        tested = self.shown[0].scenes if self.shown else []
        return [scene for scene in self.scenes if scene not in tested]

    @property
    def unlearnt(self) -> Counter[str]:
        """How many segments each scene has that the models do not know."""
        labels = (scene for own in self.answers for scene in own.data.get("utt2scene").values())
        return Counter(scene for scene in labels if scene not in self.scenes)

    @property
    def locations_by_scene(self) -> Counter[str]:
        return folds.count_locations(folds.scenes_by_location(self.data))

    @property
    def simulated(self) -> bool:
        sets = [self.data, *(own.data for own in self.answers)]
        return any(data.corpus.get("simulated") for data in sets)

    @property
    def title(self) -> str:
        return self.data.corpus.get("name", "Results") + (
            " (simulated audio)" if self.simulated else ""
        )

    @property
    def warnings(self) -> list[str]:
        return [SIMULATED_NOTE] * self.simulated + self.data.corpus.get("warnings", [])


def of_experiment(experiment: Experiment) -> Findings:
    experiment.require_finished()
    systems, answers = experiment.systems, []
    for name, data in experiment.sets.items():
        held_out = name == EVALUATION
        if all(experiment.fits_of(system, held_out) for system in systems):
            answers.append(
                Answers(data, {s.name: experiment.with_temperatures(s, held_out) for s in systems})
            )
    variants: dict[str, list[str]] = {}
    for system in systems:
        variants.setdefault(system.variant, []).append(system.name)
    models = {system.name: experiment.final_description(system) for system in systems}
    return Findings(experiment.sets[DEVELOPMENT], answers, models, variants)


def of_model(model: Model, data: DataDir, decoded: Decoded) -> Findings:
    """A recipe's model is called after its system."""
    directory = model.directory.resolve()
    name = directory.parent.name if directory.name == "final" else directory.name
    return Findings(
        data, [Answers(data, {name: decoded})], {name: model.description}, {name: [name]}
    )
