"""A system: the features and the classifier that a file in conf/systems names."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from sonoscene import config
from sonoscene.columns import parse_columns
from sonoscene.errors import naming, require
from sonoscene.features.base import Feature
from sonoscene.models.base import Classifier


class Input(NamedTuple):
    name: str
    feature: Feature
    columns: str | None


class System(NamedTuple):
    name: str
    inputs: list[Input]
    classifier_conf: Path
    classifier: Classifier

    @property
    def dim(self) -> int:
        return sum(len(parse_columns(c, f.dim)) if c else f.dim for _, f, c in self.inputs)


def load_system(name: str) -> System:
    folder = config.CONF / "systems"
    path = config.find_conf(name, folder)
    known = " ".join(sorted(conf.stem for conf in folder.glob("*.conf")))
    require(path.is_file(), f"there is no system {name!r}; choose from: {known}")
    require(re.fullmatch(r"\w[\w.-]*", path.stem), f"{path}: use letters, digits and _ in its name")
    options = config.read_conf(path)
    require(set(options) == {"feats", "classifier"}, f"{path}: expected --feats and --classifier")

    def find(conf: str) -> Path:
        return path.absolute().parent / config.find_conf(conf)

    inputs = []
    for word in options["feats"].value.split():
        conf, _, chosen = word.partition(":")
        with naming(options["feats"].origin):
            feature = config.load_feature(find(conf))
            parse_columns(chosen or "0", feature.dim)
        inputs.append(Input(find(conf).stem, feature, chosen or None))
    require(inputs, f"{options['feats'].origin}: names no features")
    conf_path = find(options["classifier"].value)
    return System(path.stem, inputs, conf_path, config.load_classifier(conf_path))


def load_systems(text: str) -> list[System]:
    with naming("--systems", ValueError):
        names = dict.fromkeys(shlex.split(text))
    systems = [load_system(name) for name in names]
    require(systems, "--systems names no system")
    require(len({s.name for s in systems}) == len(systems), "two systems' files have one name")
    named = {(name, feature) for system in systems for name, feature, _ in system.inputs}
    require(len(dict(named)) == len(named), "two different feature conf files have one name")
    return systems
