"""The two files of a model directory: JSON and safetensors, which stand alone."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from sonoscene.errors import InputError, require
from sonoscene.models.base import Weights
from sonoscene.text import read_json
from sonoscene.writing import atomic_write, write_json

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
NAMES = (WEIGHTS, DESCRIPTION)

Description = dict[str, Any]


def write_weights(path: Path, weights: Weights) -> str:
    """Write a safetensors file, and return its SHA-256."""
    content = safetensors.numpy.save({name: np.array(w, order="C") for name, w in weights.items()})
    with atomic_write(path) as file:
        file.write(content)
    return hashlib.sha256(content).hexdigest()


def write_model(directory: Path, description: Description, weights: Weights) -> None:
    """Write into a claimed directory. The description comes last, and vouches for the weights."""
    (directory / DESCRIPTION).unlink(missing_ok=True)
    checksum = write_weights(directory / WEIGHTS, weights)
    write_json(directory / DESCRIPTION, {"format": FORMAT, **description, "sha256": checksum})


def read_description(directory: Path) -> Description:
    path = directory / DESCRIPTION
    hint = f"; try {directory / 'final'}" if (directory / "final").is_dir() else ""
    require(path.is_file(), f"{directory}: is not a model directory: it has no {DESCRIPTION}{hint}")
    description = read_json(path)
    require(
        description.get("format") == FORMAT,
        f"{path}: has format {description.get('format')}, and this Sonoscene reads {FORMAT}",
    )
    return description


def read_weights_file(directory: Path, description: Description) -> bytes:
    content = (directory / WEIGHTS).read_bytes()
    intact = hashlib.sha256(content).hexdigest() == description.get("sha256")
    require(intact, f"{WEIGHTS} is damaged")
    return content


def is_current(directory: Path, fingerprint: str) -> bool:
    """Whether the directory holds a whole model that was trained on just these inputs."""
    try:
        description = read_description(directory)
        read_weights_file(directory, description)
    except (InputError, FileNotFoundError):
        return False
    return description.get("fingerprint") == fingerprint
