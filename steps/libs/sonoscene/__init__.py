"""Sonoscene tells where a recording was made. docs/api.md describes these functions."""

from sonoscene.api import extract_features, load_model
from sonoscene.errors import InputError
from sonoscene.model import Model, Prediction

__all__ = ["InputError", "Model", "Prediction", "extract_features", "load_model"]
__version__ = "0.1.0"
