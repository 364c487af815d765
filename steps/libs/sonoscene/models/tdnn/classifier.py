"""The TDNN as a classifier. It imports torch only to train or score, as that takes seconds."""

from dataclasses import dataclass
from typing import ClassVar

from sonoscene.models.base import Classifier, Examples, Run, Scorer, Trained, Weights
from sonoscene.models.tdnn.options import TdnnOptions


@dataclass(frozen=True)
class Tdnn(TdnnOptions, Classifier):
    neural: ClassVar[bool] = True
    extra: ClassVar[str] = "torch"

    def train(self, examples: Examples, run: Run) -> Trained:
        from sonoscene.models.tdnn.training import train

        return train(self, examples, run)

    def scorer(self, weights: Weights, device: str = "auto") -> Scorer:
        from sonoscene.models.tdnn.network import Voter

        return Voter(self, weights, device)


TYPE = Tdnn
