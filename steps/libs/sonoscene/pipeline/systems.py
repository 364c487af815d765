"""A system: the features and the classifier that a file in conf/systems names.

A line such as `--mfcc.num-ceps=13` overrides an option of one of the conf files that it names.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sonoscene import config
from sonoscene.config import Option, Options
from sonoscene.digests import digest
from sonoscene.errors import InputError, error_context, require
from sonoscene.features.base import Feature
from sonoscene.models.base import Classifier
from sonoscene.pipeline.columns import parse_columns

SUBFOLDER = "systems"


class Input(NamedTuple):
    name: str  # of its data directory: the conf file's, with a digest of any overrides
    feature: Feature
    columns: str | None
    conf: Path


class Setting(NamedTuple):
    option: str  # as CONF.OPTION
    value: str


class System(NamedTuple):
    name: str
    inputs: list[Input]
    classifier_conf: Path
    classifier: Classifier
    variant: str  # what the runs with different seeds share
    features_name: str  # what the runs with the same features share
    seed: int | None = None  # in place of the experiment's

    @property
    def dim(self) -> int:
        return sum(len(parse_columns(c, f.dim)) if c else f.dim for _, f, c, _ in self.inputs)

    @property
    def is_pasted(self) -> bool:
        """Whether its features are more than one type's, or less."""
        return len(self.inputs) > 1 or self.inputs[0].columns is not None


def load_system(name: str | Path, setting: Setting | None = None) -> System:
    path = config.find_conf(name, subfolder=SUBFOLDER)
    known = {c.stem for folder in config.CONF_FOLDERS for c in folder.glob(f"{SUBFOLDER}/*.conf")}
    require(path.is_file(), f"there is no system '{name}'; choose from: {' '.join(sorted(known))}")
    require(re.fullmatch(r"\w[\w.-]*", path.stem), f"{path}: use letters, digits and _ in its name")
    options = config.read_conf(path, SUBFOLDER)
    require({"feats", "classifier"} <= set(options), f"{path}: expected --feats and --classifier")
    feats, classifier = options.pop("feats"), options.pop("classifier")
    if setting:
        options[setting.option.replace("-", "_")] = Option(setting.value, "--sweep")
    overrides: dict[str, Options] = {}
    for key, option in options.items():
        conf, _, option_name = key.rpartition(".")
        overrides.setdefault(conf, {})[option_name] = option
    used = set()

    def overrides_of(conf: Path) -> Options:
        used.add(key := conf.stem.replace("-", "_"))
        return overrides.get(key, {})

    inputs = []
    for word in feats.value.split():
        conf, _, chosen = word.partition(":")
        conf_path = config.find_conf(conf, feats.file)
        changes = overrides_of(conf_path)
        with error_context(feats.origin):
            feature = config.build("feature type", config.read_conf(conf_path) | changes, conf_path)
            parse_columns(chosen or "0", feature.dim)
        mark = digest({key: option.value for key, option in changes.items()})[:6]
        directory = f"{conf_path.stem}_{mark}" if changes else conf_path.stem
        inputs.append(Input(directory, feature, chosen or None, conf_path))
    require(inputs, f"{feats.origin}: names no features")

    conf_path = config.find_conf(classifier.value, classifier.file)
    settings = config.read_conf(conf_path) | overrides_of(conf_path)
    for conf in sorted(set(overrides) - used):
        raise InputError(
            f"{next(iter(overrides[conf].values())).origin}: expected --feats, --classifier or "
            f"--CONF.OPTION, where CONF is one of {', '.join(sorted(used))}",
        )
    built = config.build("classifier", settings, conf_path)
    return System(path.stem, inputs, conf_path, built, path.stem, path.stem)


def require_distinct_names(systems: Sequence[System]) -> None:
    require(len({s.name for s in systems}) == len(systems), "two systems' files have one name")
    named = {(one.name, one.feature) for system in systems for one in system.inputs}
    require(len(dict(named)) == len(named), "two different feature conf files have one name")
