"""Sonoscene tells where a recording was made. docs/api.md describes these names."""

from sonoscene.api import cross_validate, extract_features, load_model, score, survey_audio, train
from sonoscene.corpus.in_memory import Clip
from sonoscene.errors import InputError
from sonoscene.pipeline.model import FilePrediction, Model, Prediction, WindowPrediction
from sonoscene.reports.records import CrossValidation, Score, SegmentPrediction
from sonoscene.survey.periods import Day, Period
from sonoscene.survey.problems import Problem
from sonoscene.survey.results import SceneTotal, Survey, Window
from sonoscene.survey.sources import SourceTotal
from sonoscene.version import __version__

__all__ = [
    "Clip",
    "CrossValidation",
    "Day",
    "FilePrediction",
    "InputError",
    "Model",
    "Period",
    "Prediction",
    "Problem",
    "SceneTotal",
    "Score",
    "SegmentPrediction",
    "SourceTotal",
    "Survey",
    "Window",
    "WindowPrediction",
    "__version__",
    "cross_validate",
    "extract_features",
    "load_model",
    "score",
    "survey_audio",
    "train",
]
